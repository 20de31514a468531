package compile

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

// checkScope checks that the keys which say where a grant applies fit its privileges.
func checkScope(v form.Value, grant *states.Grant) {
	if grant.Names(states.Class.Schemaless) {
		checkSchemaless(v, grant)
		return
	}
	checkSchemas(v, *grant)
	checkColumns(v, *grant)
	checkFuture(v, *grant)
}

func checkSchemaless(v form.Value, grant *states.Grant) {
	const classes = "foreign servers, wrappers, languages, tablespaces and parameters"
	clusterWide := grant.Names(states.Class.ClusterWide)
	switch {
	case grant.Access != "" || grant.Names(func(c states.Class) bool { return !c.Schemaless() && c != states.ClassDatabase }):
		v.At("privileges").Errorf(classes + " lie in no schema; move them to a grant of their own")
	case clusterWide && grant.Names(func(c states.Class) bool { return !c.ClusterWide() }):
		v.At("privileges").Errorf("tablespaces and parameters belong to the whole cluster; move them to a grant of their own")
	case len(grant.Objects) == 0:
		v.At("privileges").Errorf("name what these privileges are on under `objects`")
	default:
		for _, key := range []string{"schemas", "except", "columns", "creators", "future_schemas", "future_only"} {
			if v.Has(key) {
				v.At(key).Errorf("this key is not for " + classes + "; remove it")
			}
		}
	}
	if clusterWide {
		grant.Database = ""
	}
	if _, named := grant.Privileges[states.ClassParameters]; named {
		checkParameters(v, grant)
	}
}

// checkParameters also puts the names in lower case, as the server stores them.
func checkParameters(v form.Value, grant *states.Grant) {
	if len(grant.Privileges) > 1 {
		v.At("privileges").Errorf("any name can be that of a parameter; move `parameters` to a grant of its own")
	}
	for i, name := range grant.Objects {
		if grant.Objects[i] = states.SettingName(name); !parameterName.MatchString(name) {
			v.At("objects").Errorf("%q is not the name of a parameter; write it as in postgresql.conf, with no glob", name)
		}
	}
	grant.Objects = states.Union(grant.Objects)
}

func checkFuture(v form.Value, grant states.Grant) {
	onObjects := grant.Access != "" || grant.Names(func(c states.Class) bool { return slices.Contains(states.ObjectClasses(), c) })
	_, onSchemas := grant.Privileges[states.ClassSchema]
	for key, set := range map[string]bool{"future_schemas": grant.FutureSchemas, "future_only": grant.FutureOnly} {
		switch {
		case !set:
		case len(grant.Objects)+len(grant.Except)+len(grant.Columns) > 0:
			v.At(key).Errorf("PostgreSQL's default privileges cover every new object; remove this, or remove `objects`, `except` and `columns`")
		case !onObjects && (!onSchemas || !grant.FutureSchemas):
			v.At(key).Errorf("this is about new tables, sequences, routines or types, and the grant has no privileges on any; add some, or remove the key")
		}
	}
	if grant.FutureSchemas && !slices.Contains(grant.Schemas, "*") {
		v.At("future_schemas").Errorf(`PostgreSQL cannot choose future schemas by name; write schemas: "*", or remove this`)
	}
}

func checkSchemas(v form.Value, grant states.Grant) {
	named := func(class states.Class) bool { _, ok := grant.Privileges[class]; return ok }
	onObjects := grant.Access != "" || slices.ContainsFunc(states.ObjectClasses(), named)
	if len(grant.Schemas) == 0 && (onObjects || named(states.ClassSchema)) {
		v.At("schemas").Errorf("these privileges are on schemas or what they hold; name them under `schemas` (\"*\" is all of them)")
	}
	narrowed := len(grant.Objects)+len(grant.Except) > 0
	if narrowed && !onObjects {
		v.Errorf("`objects` and `except` choose tables, sequences, routines or types, and the grant has no privileges on any; add some, or remove the key")
	}
	if len(grant.Creators) > 0 && (narrowed || len(grant.Columns) > 0 || !onObjects && !grant.FutureSchemas) {
		v.At("creators").Warnf("this has no effect: only a grant on all objects of a schema, without `objects`, `except` or `columns`, covers future ones")
	}
}

func checkColumns(v form.Value, grant states.Grant) {
	if len(grant.Columns) == 0 {
		return
	}
	onTables, named := grant.Privileges[states.ClassTables]
	if !named && !grant.Access.Gives(states.ClassTables, "SELECT") {
		v.At("columns").Errorf("columns narrow the privileges on tables, and the grant has none; add some, such as `privileges: {tables: select}`")
	}
	if grant.Access == states.Write {
		v.At("columns").Errorf("`access: write` includes DELETE, which PostgreSQL cannot narrow to columns; use `privileges: {tables: [select, insert, update]}`")
	}
	for _, privilege := range onTables {
		if !slices.Contains([]states.Privilege{"SELECT", "INSERT", "UPDATE", "REFERENCES", states.All}, privilege) {
			v.At("columns").Errorf("PostgreSQL cannot narrow the privilege %s to columns; move it to a grant of its own", privilege)
		}
	}
}

// refuseSplitSignature finds [f(int, text)], which YAML reads as two names that match nothing.
func refuseSplitSignature(v form.Value, names []string) {
	open := func(name string) int {
		return strings.Count(strings.ReplaceAll(name, "[(]", ""), "(") - strings.Count(name, ")")
	}
	first := slices.IndexFunc(names, func(name string) bool { return open(name) > 0 })
	if first >= 0 && slices.ContainsFunc(names[first:], func(name string) bool { return open(name) < 0 }) {
		v.Errorf(`%q is cut off at a comma; put the whole signature in quotes, as in ["total(int, text)"]`, names[first])
	}
}
