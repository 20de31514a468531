package access

import (
	"iter"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/wire"
)

const databaseOwner = "pg_database_owner"

// closure follows the memberships of one sort. They never form a cycle.
type closure struct {
	groups  map[string][]string
	reached map[string]map[string]bool
}

func newClosure(roles map[string]wire.CatalogRole, follow func(wire.CatalogMembership) bool) closure {
	c := closure{map[string][]string{}, map[string]map[string]bool{}}
	for name, role := range roles {
		for _, m := range role.MemberOf {
			if follow(m) {
				c.groups[name] = append(c.groups[name], m.Group)
			}
		}
	}
	return c
}

// of holds the role itself, and each role that it reaches.
func (c closure) of(role string) map[string]bool {
	if c.reached[role] == nil {
		all := map[string]bool{role: true}
		for _, group := range c.groups[role] {
			if !all[group] {
				maps.Copy(all, c.of(group))
			}
		}
		c.reached[role] = all
	}
	return c.reached[role]
}

// chains yields the roles after from, up to and with to. There can be exponentially
// many, so it enters no dead end, and each one costs little to whoever stops early.
func (c closure) chains(from, to string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if from == to {
			yield(nil)
			return
		}
		if slices.Contains(c.groups[from], to) && !yield([]string{to}) {
			return
		}
		for _, group := range c.groups[from] {
			if group == to || !c.of(group)[to] {
				continue
			}
			for rest := range c.chains(group, to) {
				if !yield(append([]string{group}, rest...)) {
					return
				}
			}
		}
	}
}

// graph is the roles as one database sees them, for its owner is a member of pg_database_owner there.
type graph struct {
	roles                map[string]wire.CatalogRole
	inherited, assumable closure
}

func newGraph(catalog wire.Catalog, owner string) graph {
	roles := maps.Clone(catalog.Roles)
	role := roles[owner]
	role.MemberOf = append(slices.Clip(role.MemberOf), wire.CatalogMembership{Group: databaseOwner, Inherit: role.Inherit || catalog.Version >= pg16, Set: true})
	roles[owner] = role
	return graph{
		roles,
		newClosure(roles, func(m wire.CatalogMembership) bool { return m.Inherit }),
		newClosure(roles, func(m wire.CatalogMembership) bool { return m.Set }),
	}
}

// subjects lists the roles that somebody made.
func (g graph) subjects() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.roles)), predefined)
}

// guise is a role that a session can act as: its login's own, or one that it sets as a member of by.
type guise struct{ actor, by string }

// guises leaves out a role that by inherits, since by can do all the same. Being a superuser is never inherited.
func (g graph) guises(login string) []guise {
	all := []guise{{actor: login}}
	for _, member := range slices.Sorted(maps.Keys(g.assumable.of(login))) {
		for _, m := range g.roles[member].MemberOf {
			if m.Set && (!m.Inherit || g.roles[m.Group].Superuser) {
				all = append(all, guise{m.Group, member})
			}
		}
	}
	return all
}
