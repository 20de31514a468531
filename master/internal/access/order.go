package access

import (
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

func ofLease(lease states.Lease) *wire.Origin {
	return &wire.Origin{Status: wire.Leased, Authors: []string{lease.By}, Approvers: lease.Approvers, Time: lease.Since, Expires: lease.Expires, Reason: lease.Reason}
}

// ofLink credits a lease with a membership that the pillar does not account for. No lease gives ADMIN.
func (s *server) ofLink(member string, used wire.CatalogMembership) *wire.Origin {
	origin := s.ofMembership(member, used)
	if origin != nil && origin.Status != wire.Undeclared || used.Admin {
		return origin
	}
	for _, lease := range s.Orders.Leases {
		if lease.User == member && lease.Role == used.Group && lease.Expires.After(s.Now) {
			return ofLease(lease)
		}
	}
	return origin
}

func (s *server) orderRows() (rows []wire.ReviewRow) {
	for _, lock := range s.Orders.Locks {
		if !lock.Lifted {
			rows = append(rows, wire.ReviewRow{Kind: wire.RowLock, Role: lock.User, By: lock.By, Reason: lock.Reason, Since: lock.Since})
		}
	}
	for _, l := range s.Orders.Leases {
		if l.Expires.After(s.Now) {
			rows = append(rows, wire.ReviewRow{Kind: wire.RowLease, Role: l.User, Group: l.Role, By: l.By, Reason: l.Reason, Since: l.Since, Expires: l.Expires, Origin: ofLease(l)})
		}
	}
	return rows
}
