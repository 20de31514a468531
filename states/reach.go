package states

import "slices"

// Reach is what a role can become on the server, through its memberships however indirect.
type Reach struct {
	// Attributes are those, such as SUPERUSER, that the role or any of Roles has.
	Attributes []string `json:"attributes"`
	Roles      []string `json:"roles"`
}

// reaches covers the unmanaged roles, of which the pillar does not tell the whole truth.
func (p *planner) reaches() map[string]Reach {
	all := map[string]Reach{}
	for name, role := range p.desired.Roles {
		if role.Ensure != Unmanaged {
			continue
		}
		roles, reach := sortedKeys(p.reach(name, p.departed)), Reach{Attributes: []string{}}
		for _, f := range flags() {
			if f.isPower() && slices.ContainsFunc(roles, func(role string) bool { return f.of(p.roles[role]) }) {
				reach.Attributes = append(reach.Attributes, f.keyword)
			}
		}
		reach.Roles = slices.DeleteFunc(roles, func(role string) bool { return role == name })
		all[name] = reach
	}
	return all
}
