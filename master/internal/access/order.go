package access

import "github.com/pgpillar/pgpillar/pkg/wire"

func ofLease(lease wire.CatalogOrder) *wire.Origin {
	return &wire.Origin{Status: wire.Leased, Authors: []string{lease.By}, Time: lease.Since, Expires: lease.Expires, Reason: lease.Reason}
}

// ofLink credits a lease with a membership that the pillar does not account for. No lease gives ADMIN.
func (s *server) ofLink(member string, used wire.CatalogMembership) *wire.Origin {
	origin := s.ofMembership(member, used)
	if origin != nil && origin.Status != wire.Undeclared || used.Admin {
		return origin
	}
	for _, order := range s.Orders {
		if order.User == member && order.Group == used.Group && order.Expires.After(s.Now) {
			return ofLease(order)
		}
	}
	return origin
}

func (s *server) orderRows() (rows []wire.ReviewRow) {
	for _, order := range s.Orders {
		row := wire.ReviewRow{Kind: wire.RowLock, Role: order.User, Group: order.Group, By: order.By, Reason: order.Reason, Since: order.Since, Expires: order.Expires}
		if order.Group != "" {
			row.Kind, row.Origin = wire.RowLease, ofLease(order)
		}
		if row.Kind == wire.RowLock || order.Expires.After(s.Now) {
			rows = append(rows, row)
		}
	}
	return rows
}
