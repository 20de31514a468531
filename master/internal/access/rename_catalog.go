package access

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// catalog renames what decides who reaches a table, and leaves c alone.
func (n renaming) catalog(c protocol.Catalog) protocol.Catalog {
	if n.empty() {
		return c
	}
	c.Roles = rekeyed(c.Roles, func(name string, role protocol.CatalogRole) (string, protocol.CatalogRole) {
		role.MemberOf = mapped(role.MemberOf, func(m protocol.CatalogMembership) protocol.CatalogMembership {
			m.Group = n.role(m.Group)
			return m
		})
		slices.SortFunc(role.MemberOf, func(a, b protocol.CatalogMembership) int { return cmp.Compare(a.Group, b.Group) })
		return n.role(name), role
	})
	c.Orders.Locks = mapped(c.Orders.Locks, func(lock states.Lock) states.Lock {
		lock.User = n.role(lock.User)
		return lock
	})
	c.Orders.Leases = mapped(c.Orders.Leases, func(lease states.Lease) states.Lease {
		lease.User, lease.Role = n.role(lease.User), n.role(lease.Role)
		return lease
	})
	c.Databases = mapped(c.Databases, n.catalogDatabase)
	return c
}

func (n renaming) catalogDatabase(d protocol.CatalogDatabase) protocol.CatalogDatabase {
	old := d.Name
	schema := func(name string) string { return n.schema(old, name) }
	d.Name, d.Owner, d.Connect, d.ACLs = n.database(old), n.role(d.Owner), n.sortedRoles(d.Connect), mapped(d.ACLs, n.acl)
	d.Older = mapped(d.Older, n.older)
	d.Schemas = rekeyed(d.Schemas, func(name string, s protocol.CatalogSchema) (string, protocol.CatalogSchema) {
		s.Owner, s.Usage, s.Older = n.role(s.Owner), n.sortedRoles(s.Usage), mapped(s.Older, n.older)
		return schema(name), s
	})
	d.Relations = mapped(d.Relations, func(r relation) relation {
		r.Schema, r.Owner = schema(r.Schema), n.role(r.Owner)
		return r
	})
	slices.SortStableFunc(d.Relations, func(a, b relation) int { return cmp.Compare(a.Schema, b.Schema) })
	d.Publications = mapped(d.Publications, func(p publication) publication {
		p.Owner, p.Schemas = n.role(p.Owner), mapped(p.Schemas, schema)
		return p
	})
	d.Defaults = mapped(d.Defaults, func(row protocol.CatalogDefault) protocol.CatalogDefault {
		row.Schema, row.ACL = schema(row.Schema), n.acl(row.ACL)
		return row
	})
	return d
}

func (n renaming) acl(old map[states.Privilege][]string) map[states.Privilege][]string {
	acl := maps.Clone(old)
	for privilege, grantees := range acl {
		acl[privilege] = n.sortedRoles(grantees)
	}
	return acl
}

func (n renaming) older(record protocol.CatalogOlder) protocol.CatalogOlder {
	record.Grantee = n.role(record.Grantee)
	return record
}
