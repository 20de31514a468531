package access

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Change is a step from one desired state to the next. Before is empty where it is not known.
type Change struct {
	Before, After states.Desired
	// Additive takes nothing away.
	Additive bool
	Now      time.Time
}

// projection works out a server's catalog after a change. It covers all that decides who reaches a table.
type projection struct {
	Change
	catalog protocol.Catalog
}

func (c Change) project(catalog protocol.Catalog) protocol.Catalog {
	p := projection{c, catalog}
	next := catalog
	next.Roles, next.Databases = p.roles(), nil
	before, after := p.grantsByDatabase(c.Before), p.grantsByDatabase(c.After)
	for _, database := range catalog.Databases {
		if c.After.Databases[database.Name].Ensure != states.Absent || c.Additive {
			next.Databases = append(next.Databases, p.database(database, before[database.Name], after[database.Name], next.Roles))
		}
	}
	return next
}

func (p projection) expired(at time.Time) bool { return !at.IsZero() && !at.After(p.Now) }

// retired tells whether a role leaves the pillar, or is dropped.
func (p projection) retired(name string) bool {
	old, was := p.Before.Roles[name]
	now, is := p.After.Roles[name]
	return !p.Additive && (is && now.Ensure == states.Absent || !is && was && old.Ensure != states.Unmanaged)
}

// exact tells whether a role keeps only what the pillar declares.
func (p projection) exact(name string) bool {
	role, declared := p.After.Roles[name]
	return p.retired(name) || declared && role.Ensure != states.Unmanaged && !p.Additive
}

func (p projection) roles() map[string]protocol.CatalogRole {
	roles, locked := maps.Clone(p.catalog.Roles), p.catalog.Orders.Locked()
	for name, want := range p.After.Roles {
		role, exists := roles[name]
		if want.Ensure == states.Absent || want.Ensure == states.Unmanaged && !exists {
			continue
		}
		// Which of a user's alternating logins is open is not for the pillar to say.
		if alternates := want.Overlap || want.LoginOf != ""; want.Ensure != states.Unmanaged && (!exists || !alternates || want.Ensure == states.Disabled) {
			role.Login = want.Login && want.Ensure != states.Disabled && !slices.Contains(locked, name) || p.Additive && role.Login
		}
		role.Superuser, role.BypassRLS = p.attribute(name, want.Superuser, role.Superuser), p.attribute(name, want.BypassRLS, role.BypassRLS)
		role.Replication = p.attribute(name, want.Replication, role.Replication)
		role.Inherit = *cmp.Or(want.Inherit, new(role.Inherit || want.Ensure != states.Unmanaged))
		roles[name] = role
	}
	for name, role := range roles {
		if p.retired(name) {
			role.Login, role.Superuser, role.BypassRLS, role.Replication = false, false, false, false
			roles[name] = role
		}
	}
	p.setMemberships(roles)
	return roles
}

func (p projection) attribute(role string, declared *bool, has bool) bool {
	return *cmp.Or(declared, new(has && !p.exact(role))) || p.Additive && has
}

func (p projection) setMemberships(roles map[string]protocol.CatalogRole) {
	before, after := memberships(p.Before), memberships(p.After)
	for _, lease := range p.catalog.Orders.Leases {
		if pair := [2]string{lease.User, lease.Role}; !p.expired(lease.Expires) && p.After.CanLease(lease.User, lease.Role) {
			after[pair] = states.Membership{Admin: after[pair].Admin, Inherit: after[pair].Inherit, Set: after[pair].Set}
		}
	}
	for name, role := range roles {
		role.MemberOf = slices.DeleteFunc(slices.Clone(role.MemberOf), func(m protocol.CatalogMembership) bool {
			_, was := before[[2]string{name, m.Group}]
			_, is := after[[2]string{name, m.Group}]
			closed := (p.retired(m.Group) || p.After.Roles[m.Group].Exclusive) && !role.Protected
			return is || !p.Additive && (was || closed || p.exact(name))
		})
		roles[name] = role
	}
	for pair, m := range after {
		role, exists := roles[pair[0]]
		if _, groupExists := roles[pair[1]]; !exists || !groupExists || p.expired(m.Expires) || p.retired(pair[0]) {
			continue
		}
		role.MemberOf = append(role.MemberOf, protocol.CatalogMembership{Group: pair[1], Admin: m.Admin, Inherit: *cmp.Or(m.Inherit, &role.Inherit), Set: *cmp.Or(m.Set, new(true))})
		slices.SortFunc(role.MemberOf, func(a, b protocol.CatalogMembership) int { return cmp.Compare(a.Group, b.Group) })
		roles[pair[0]] = role
	}
}

// grants are those of one database that have not expired, by name.
type grants map[string]states.Grant

func (p projection) grantsByDatabase(desired states.Desired) map[string]grants {
	all := map[string]grants{}
	for name, g := range desired.Grants {
		if all[g.Database] == nil {
			all[g.Database] = grants{}
		}
		if !p.expired(g.Expires) {
			all[g.Database][name] = g
		}
	}
	return all
}

// given is who gets a privilege on one object from the pillar, before and after.
type given struct {
	before, after []string
	// closed says that PUBLIC keeps the privilege only if it is among after.
	closed bool
}

// holders gives who has a privilege after the change.
func (p projection) holders(database, owner string, have []string, g given) []string {
	_, declared := p.After.Databases[database]
	kept := slices.DeleteFunc(slices.Clone(have), func(role string) bool {
		loses := slices.Contains(g.before, role) || p.retired(role) || declared && p.exact(role) || g.closed && role == states.Public
		return loses && role != owner && !p.Additive
	})
	return states.Union(kept, g.after)
}

// onContainer is given for a database or a schema. reached lists a grant's recipients there, and is empty if it does not cover it.
func onContainer(class states.Class, privilege states.Privilege, before, after grants, reached func(states.Grant) []string) (g given) {
	for _, grant := range before {
		// What PUBLIC had before the grant comes back, and the catalog does not say what that was.
		if grant.Gives(class, privilege) && grant.Ensure != states.Unmanaged {
			g.before = append(g.before, slices.DeleteFunc(slices.Clone(reached(grant)), func(role string) bool { return role == states.Public })...)
		}
	}
	for _, grant := range after {
		_, listed := grant.Privileges[class]
		to := reached(grant)
		g.closed = g.closed || listed && slices.Contains(to, states.Public)
		if grant.Gives(class, privilege) {
			g.after = append(g.after, to...)
		}
	}
	return g
}

func (p projection) database(d protocol.CatalogDatabase, before, after grants, roles map[string]protocol.CatalogRole) protocol.CatalogDatabase {
	want := p.After.Databases[d.Name]
	connect := onContainer(states.ClassDatabase, "CONNECT", before, after, func(g states.Grant) []string { return g.To })
	if want.Owner != "" && want.Owner != d.Owner && !p.Additive {
		connect.before, connect.after, d.Owner = append(connect.before, d.Owner), append(connect.after, want.Owner), want.Owner
	}
	d.Connect = p.holders(d.Name, d.Owner, d.Connect, connect)
	d.Schemas = maps.Clone(d.Schemas)
	for name, schema := range d.Schemas {
		users := onContainer(states.ClassSchema, usage, before, after, func(g states.Grant) []string { return schemaRecipients(d, name, g, before) })
		if owner := want.Schemas[name].Owner; owner != "" && owner != schema.Owner && !p.Additive {
			users.before, users.after, schema.Owner = append(users.before, schema.Owner), append(users.after, owner), owner
		}
		schema.Usage = p.holders(d.Name, schema.Owner, schema.Usage, users)
		d.Schemas[name] = schema
	}
	tables := tableProjection{p, d, [2]grants{before, after}, [2]*states.Coverage{coverage(before, d), coverage(after, d)}, bypassing(p.After, roles), roles}
	d.Relations, d.ACLs = tables.project()
	d.Publications = p.publications(d)
	return d
}
