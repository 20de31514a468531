package master

import (
	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func (m *term) serveReview(needs rights) {
	allow(m, needs, wire.RoleViewer, wire.WhoCan, m.control.WhoCan)
	allow(m, needs, wire.RoleViewer, wire.ReviewAccess, access.NewReports(m.control.ReviewAccess).Page)
}
