package master

import "github.com/pgpillar/pgpillar/pkg/wire"

func (m *term) serveRotation(needs rights) {
	allow(m, needs, wire.RoleOperator, wire.Rotate, m.control.Rotate)
}
