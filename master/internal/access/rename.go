package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// renaming leads from some names to others. A schema's key has its database's name from before the renaming.
type renaming struct {
	roles, databases map[string]string
	schemas          map[[2]string]string
}

func newRenaming() renaming {
	return renaming{map[string]string{}, map[string]string{}, map[[2]string]string{}}
}

func (n renaming) empty() bool { return len(n.roles)+len(n.databases)+len(n.schemas) == 0 }

func (n renaming) role(name string) string     { return cmp.Or(n.roles[name], name) }
func (n renaming) database(name string) string { return cmp.Or(n.databases[name], name) }

func (n renaming) schema(database, name string) string {
	return cmp.Or(n.schemas[[2]string{database, name}], name)
}

// object renames the schema in schema.table, and leaves any other text alone.
func (n renaming) object(database, text string) string {
	table, ok := states.ParseTableName(text)
	schema := n.schema(database, table.Schema)
	if !ok || schema == table.Schema {
		return text
	}
	// A glob in the table's name must not get quotes.
	if rest, plain := strings.CutPrefix(text, table.Schema+"."); plain && !strings.ContainsAny(schema, `."*?`) {
		return schema + "." + rest
	}
	return states.TableName{Schema: schema, Name: table.Name}.String()
}

func mapped[T any](values []T, change func(T) T) []T {
	changed := slices.Clone(values)
	for i, value := range changed {
		changed[i] = change(value)
	}
	return changed
}

func rekeyed[V any](old map[string]V, change func(string, V) (string, V)) map[string]V {
	changed := make(map[string]V, len(old))
	for key, value := range old {
		key, value = change(key, value)
		changed[key] = value
	}
	return changed
}

func (n renaming) sortedRoles(names []string) []string { return states.Union(mapped(names, n.role)) }

// pendingRenames leads from old names to new ones, wherever the server has the old one and not the new one.
func pendingRenames(after states.Desired, catalog protocol.Catalog) renaming {
	roles, databases := catalog.Roles, map[string]protocol.CatalogDatabase{}
	for _, d := range catalog.Databases {
		databases[d.Name] = d
	}
	n := newRenaming()
	for name, role := range after.Roles {
		if has(roles, role.RenamedFrom) && !has(roles, name) {
			n.roles[role.RenamedFrom] = name
		}
	}
	for name, database := range after.Databases {
		current := name
		if has(databases, database.RenamedFrom) && !has(databases, name) {
			n.databases[database.RenamedFrom], current = name, database.RenamedFrom
		}
		for inner, schema := range database.Schemas {
			if has(databases[current].Schemas, schema.RenamedFrom) && !has(databases[current].Schemas, inner) {
				n.schemas[[2]string{current, schema.RenamedFrom}] = inner
			}
		}
	}
	return n
}

func has[V any](all map[string]V, key string) bool {
	_, found := all[key]
	return found
}

// formerNames leads from the new names to the old ones, for the resources that a release renames.
func formerNames(desired states.Desired, renames func(states.Address) bool) renaming {
	n := newRenaming()
	for name, role := range desired.Roles {
		if role.RenamedFrom != "" && renames(role.Address(name)) {
			n.roles[name] = role.RenamedFrom
		}
	}
	for name, database := range desired.Databases {
		if database.RenamedFrom != "" && renames(ownedAddress(name, "")) {
			n.databases[name] = database.RenamedFrom
		}
		for inner, schema := range database.Schemas {
			if schema.RenamedFrom != "" && renames(ownedAddress(name, inner)) {
				n.schemas[[2]string{name, inner}] = schema.RenamedFrom
			}
		}
	}
	return n
}

// grant keeps the order of each list.
func (n renaming) grant(g states.Grant) states.Grant {
	database := g.Database
	object := func(text string) string { return n.object(database, text) }
	g.Database, g.To, g.Objects, g.Except = n.database(database), mapped(g.To, n.role), mapped(g.Objects, object), mapped(g.Except, object)
	g.Schemas = mapped(g.Schemas, func(name string) string { return n.schema(database, name) })
	return g
}

// desired renames what a projection reads of the earlier pillar. A grant whose glob covered a schema still covers it.
func (n renaming) desired(d states.Desired) states.Desired {
	if n.empty() {
		return d
	}
	link := func(name string, m states.Membership) (string, states.Membership) { return n.role(name), m }
	d.Roles = rekeyed(d.Roles, func(name string, role states.Role) (string, states.Role) {
		role.MemberOf, role.Members = rekeyed(role.MemberOf, link), rekeyed(role.Members, link)
		return n.role(name), role
	})
	d.Databases = rekeyed(d.Databases, func(name string, database states.Database) (string, states.Database) {
		return n.database(name), database
	})
	d.Grants = rekeyed(d.Grants, func(name string, old states.Grant) (string, states.Grant) {
		g := n.grant(old)
		for key, schema := range n.schemas {
			if key[0] == old.Database && old.CoversSchema(key[1], false) {
				g.Schemas = states.Union(g.Schemas, []string{schema})
			}
		}
		return name, g
	})
	return d
}
