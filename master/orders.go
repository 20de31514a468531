package master

import "github.com/pgpillar/pgpillar/pkg/wire"

func (m *term) serveOrders(needs rights) {
	allow(m, needs, wire.RoleOperator, wire.Lock, m.control.Lock)
	allow(m, needs, wire.RoleOperator, wire.Unlock, m.control.Unlock)
	allow(m, needs, wire.RoleOperator, wire.Hold, m.control.Hold)
	allow(m, needs, wire.RoleOperator, wire.Unhold, m.control.Unhold)
	allow(m, needs, wire.RoleOperator, wire.Suspend, m.control.Suspend)
	allow(m, needs, wire.RoleOperator, wire.Resume, m.control.Resume)
	allow(m, needs, wire.RoleOperator, wire.GrantLease, m.control.GrantLease)
	allow(m, needs, wire.RoleOperator, wire.RevokeLease, m.control.RevokeLease)
	// It is a seat in fleet.yaml that lets someone approve.
	allow(m, needs, wire.RoleViewer, wire.ApproveLease, m.control.ApproveLease)
}
