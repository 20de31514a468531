package adopt

import (
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

// operatorClasses maps the types of grants, and those of default privileges, to classes.
func operatorClasses() map[string]states.Class {
	return map[string]states.Class{
		"database": states.ClassDatabase, "schema": states.ClassSchema,
		"table": states.ClassTables, "all_tables": states.ClassTables, "tables": states.ClassTables,
		"sequence": states.ClassSequences, "all_sequences": states.ClassSequences, "sequences": states.ClassSequences,
		"function": states.ClassRoutines, "functions": states.ClassRoutines, "types": states.ClassTypes,
	}
}

// grantConverter converts one Grant manifest.
type grantConverter struct {
	*draft
	role, database string
	// existing and future hold, by schema, the privileges on all that is there and on all that will be.
	existing, future map[string]privileges
}

func (d *draft) operatorGrant(spec form.Value, _ string) {
	g := &grantConverter{draft: d, existing: map[string]privileges{}, future: map[string]privileges{}}
	g.role, g.database = required(spec, "role", compile.Identifier), required(spec, "database", compile.Identifier)
	if !d.changeable(spec, g.role) {
		return
	}
	each := func(read func(form.Value)) func(form.Value) {
		return func(v form.Value) {
			for _, item := range v.Items() {
				read(item)
			}
		}
	}
	d.read(spec, form.Fields{"role": ignore, "database": ignore, "postgresqlID": ignore, "grants": each(g.item), "defaultPrivileges": each(g.defaults)})
	for schema := range g.existing {
		g.future[schema] = unite(g.future[schema], nil)
	}
	for _, schema := range slices.Sorted(maps.Keys(g.future)) {
		for _, class := range states.Classes() {
			g.schemaWide(schema, class)
		}
	}
}

func (g *grantConverter) item(v form.Value) {
	kind := required(v, "type", form.Keyword("type", "database", "schema", "table", "sequence", "function", "all_tables", "all_sequences"))
	if kind == "" {
		return
	}
	class := operatorClasses()[kind]
	held := operatorPrivileges(v, class)
	if kind == "database" {
		g.add(nil, nil, class, held)
		return
	}
	switch schema := required(v, "schema", compile.Identifier); kind {
	case "schema":
		g.add(literally(schema), nil, class, held)
	case "all_tables", "all_sequences":
		g.existing[schema] = unite(g.existing[schema], privileges{class: held})
	default:
		g.add(literally(schema), literally(required(v, kind, form.Value.Word)), class, held)
	}
}

func (g *grantConverter) defaults(v form.Value) {
	if kind := required(v, "objectType", form.Keyword("type", "tables", "sequences", "functions", "types")); kind != "" {
		class, schema := operatorClasses()[kind], required(v, "schema", compile.Identifier)
		g.future[schema] = unite(g.future[schema], privileges{class: operatorPrivileges(v, class)})
	}
}

func operatorPrivileges(v form.Value, class states.Class) []states.Privilege {
	if !v.Has("privileges") || v.At("privileges").Empty() {
		v.Errorf(`"privileges" is missing, and the operator requires it`)
		return nil
	}
	return compile.Privileges(v.At("privileges"), class)
}

// schemaWide gives no privilege on an existing object that the manifest gives only on future ones.
func (g *grantConverter) schemaWide(schema string, class states.Class) {
	existing, future := g.existing[schema][class], g.future[schema][class]
	both := without(existing, without(existing, future))
	switch {
	case slices.Contains(future, states.All):
		both = existing
	case slices.Contains(existing, states.All):
		both = future
	}
	g.add(literally(schema), nil, class, both)
	g.add(literally(schema), []string{"*"}, class, without(existing, both))
	if len(future) > 0 {
		g.Notes = append(g.Notes, "default privileges now cover what each schema's owner creates. The operator's covered what its administrator created; `creators` names other roles.")
	}
	if rest := without(future, both); len(rest) > 0 {
		g.addGrant(states.Grant{Schemas: literally(schema), Privileges: privileges{class: rest}, FutureOnly: true})
	}
}

func (g *grantConverter) add(schemas, objects []string, class states.Class, held []states.Privilege) {
	if len(held) > 0 {
		g.addGrant(states.Grant{Schemas: schemas, Objects: objects, Privileges: privileges{class: held}})
	}
}

func (g *grantConverter) addGrant(grant states.Grant) {
	if g.role == states.Public {
		g.Notes = append(g.Notes, "a grant to public is exact: PUBLIC loses its other privileges of the classes that the grant names.")
	}
	grant.To, grant.Database = []string{g.role}, g.database
	g.Desired.Grants[grantValue(grant).flow()] = grant
}
