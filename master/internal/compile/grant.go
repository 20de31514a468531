package compile

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

// readGrantLater waits until all roles are read, because `to: PUBLIC` depends on whether a role has that name.
func readGrantLater(c *compiler, v form.Value, _ states.Address, _ *states.DatabaseObjects) {
	c.grants = append(c.grants, v)
}

func (c *compiler) grant(v form.Value) {
	var grant states.Grant
	faults := c.report.Faults()
	// A grant's name is only a label, so it may be longer than PostgreSQL's.
	if v.Key == "" || strings.ContainsRune(v.Key, 0) {
		checkName(v, v.Key)
	}
	v.Read(form.Fields{
		"ensure":       func(v form.Value) { grant.Ensure = ensureOr(v, states.Unmanaged) },
		"to":           form.Into(&grant.To, form.List(c.grantee)),
		"database":     form.Into(&grant.Database, Identifier),
		"schemas":      form.Into(&grant.Schemas, form.List(pattern)),
		"objects":      form.Into(&grant.Objects, narrowing(pattern, "every object")),
		"except":       form.Into(&grant.Except, form.List(pattern)),
		"columns":      form.Into(&grant.Columns, narrowing(Identifier, "every column")),
		"access":       form.Into(&grant.Access, form.Keyword("preset", states.Read, states.Write)),
		"privileges":   form.Into(&grant.Privileges, privileges),
		"creators":     form.Into(&grant.Creators, narrowing(c.owner, "the schema's owner and its members")),
		"grant_option": form.Into(&grant.GrantOption, form.Value.Bool),
		"expires":      form.Into(&grant.Expires, form.Value.Instant),
	})
	// A misspelt key would also show up as a missing one.
	if c.report.Faults() == faults {
		checkRecipients(v, grant)
		checkScope(v, grant)
		checkColumns(v, grant)
	}
	c.checkUnmanagedGrant(v, grant)
	c.needDatabase(v.At("database"), grant.Database)
	for _, schema := range grant.Schemas {
		c.useSchema(v.At("schemas"), grant.Database, schema)
	}
	c.Desired.Grants[v.Key] = grant
	c.record(v, states.Address{Type: states.TypeGrant, Name: v.Key}, viewGrant(grant))
}

// checkUnmanagedGrant warns of a managed recipient, which cannot keep the grant once it is deleted.
func (c *compiler) checkUnmanagedGrant(v form.Value, grant states.Grant) {
	for _, name := range grant.To {
		if role, declared := c.Desired.Roles[name]; grant.Ensure == states.Unmanaged && declared && role.Ensure != states.Unmanaged {
			v.At("ensure").Warnf("role %q has exactly what the pillar declares, so it still loses this when the grant is deleted; "+
				"to hand it over, make the role unmanaged too, or delete the database's entry with the grant", name)
		}
	}
}

func (c *compiler) grantee(v form.Value) string {
	name := Identifier(v)
	if strings.EqualFold(name, states.Public) {
		if _, declared := c.Desired.Roles[name]; !declared {
			return states.Public
		}
		v.Warnf("%q is the role of that name only while the pillar declares it, and would otherwise mean everyone; rename the role", name)
	}
	c.needChangeableRole(v, name)
	return name
}

// narrowing reads a list that may not be empty: a loop that ran zero times must not widen a grant.
func narrowing(read func(form.Value) string, otherwise string) func(form.Value) []string {
	return func(v form.Value) []string {
		if v.Empty() {
			v.Errorf("the list is empty; name at least one, or remove the key to mean %s", otherwise)
		}
		return form.List(read)(v)
	}
}

func privileges(v form.Value) map[states.Class][]states.Privilege {
	if v.Node.Kind != pillar.Map && !v.Empty() {
		v.Errorf("say what the privileges are on, such as {tables: [select], sequences: [usage]}")
		return nil
	}
	var all map[states.Class][]states.Privilege
	fields := form.Fields{}
	for _, class := range append(states.ObjectClasses(), states.ClassDatabase, states.ClassSchema) {
		fields[string(class)] = func(v form.Value) { put(&all, class, Privileges(v, class)) }
	}
	v.Read(fields)
	return all
}

// Privileges reads those of one class. It returns [ALL], or keywords in the class's own order.
func Privileges(v form.Value, class states.Class) []states.Privilege {
	keyword := form.Keyword("privilege", append(class.Privileges(), states.All)...)
	given := form.List(func(item form.Value) states.Privilege {
		switch {
		case item.Is("all privileges"):
			return states.All
		case class == states.ClassDatabase && item.Is("temp"):
			return "TEMPORARY"
		}
		return keyword(item)
	})(v)
	if slices.Contains(given, states.All) {
		return []states.Privilege{states.All}
	}
	return slices.DeleteFunc(class.Privileges(), func(p states.Privilege) bool { return !slices.Contains(given, p) })
}

func checkRecipients(v form.Value, grant states.Grant) {
	public := slices.Contains(grant.To, states.Public)
	gives := grant.Access != ""
	for _, list := range grant.Privileges {
		gives = gives || len(list) > 0
	}
	switch {
	case len(grant.To) == 0:
		v.At("to").Errorf("the grant is for nobody; name roles, or public, under `to`")
	case !gives && (!public || len(grant.Privileges) == 0):
		v.Errorf("the grant gives no privileges; add `access` or `privileges`, or remove the grant to revoke it")
	case public && grant.GrantOption:
		v.At("grant_option").Errorf("PostgreSQL gives no grant option to public; name a role instead")
	}
	if grant.Database == "" {
		v.Errorf("the grant names no database; add `database`")
	}
}

func checkScope(v form.Value, grant states.Grant) {
	named := func(class states.Class) bool { _, ok := grant.Privileges[class]; return ok }
	onObjects := grant.Access != "" || slices.ContainsFunc(states.ObjectClasses(), named)
	if len(grant.Schemas) == 0 && (onObjects || named(states.ClassSchema)) {
		v.At("schemas").Errorf("these privileges are on schemas or what they hold; name them under `schemas` (\"*\" is all of them)")
	}
	narrowed := len(grant.Objects)+len(grant.Except) > 0
	if narrowed && !onObjects {
		v.Errorf("`objects` and `except` choose tables, sequences, routines or types, and the grant has no privileges on any; add some, or remove the key")
	}
	if len(grant.Creators) > 0 && (narrowed || len(grant.Columns) > 0 || !onObjects) {
		v.At("creators").Warnf("this has no effect: only a grant on all objects of a schema, without `objects`, `except` or `columns`, covers future ones")
	}
}

func checkColumns(v form.Value, grant states.Grant) {
	if len(grant.Columns) == 0 {
		return
	}
	onTables, named := grant.Privileges[states.ClassTables]
	if !named && grant.Access == "" {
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
