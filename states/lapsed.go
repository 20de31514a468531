package states

import (
	"maps"
	"time"
)

// WithoutExpired leaves out the memberships and grants that have expired, so that nothing is taken away on their account.
func (d Desired) WithoutExpired(now time.Time) Desired {
	over := func(instant time.Time) bool { return !instant.IsZero() && !now.Before(instant) }
	running := func(all map[string]Membership) map[string]Membership {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(_ string, m Membership) bool { return over(m.Expires) })
		return all
	}
	d.Roles, d.Grants = maps.Clone(d.Roles), maps.Clone(d.Grants)
	for name, role := range d.Roles {
		role.MemberOf, role.Members = running(role.MemberOf), running(role.Members)
		d.Roles[name] = role
	}
	maps.DeleteFunc(d.Grants, func(_ string, g Grant) bool { return over(g.Expires) })
	return d
}
