package compile

import (
	"cmp"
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
	grant := c.readGrant(v)
	c.needDatabase(v.At("database"), grant.Database)
	for _, schema := range grant.Schemas {
		c.useSchema(v.At("schemas"), grant.Database, schema)
	}
	c.Desired.Grants[v.Key] = grant
	c.record(v, states.Address{Type: states.TypeGrant, Name: v.Key}, viewGrant(grant))
}

// readGrant checks all that does not depend on the grant's database.
func (c *compiler) readGrant(v form.Value) states.Grant {
	var grant states.Grant
	var presets []states.Access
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
		"access":       form.Into(&presets, form.List(form.Keyword("preset", states.Presets()...))),
		"privileges":   form.Into(&grant.Privileges, privileges),
		"creators":     form.Into(&grant.Creators, narrowing(c.owner, "the schema's owner and its members")),
		"grant_option": form.Into(&grant.GrantOption, form.Value.Bool),
		"expires":      form.Into(&grant.Expires, form.Value.Instant),

		"future_schemas": form.Into(&grant.FutureSchemas, form.Value.Bool),
		"future_only":    form.Into(&grant.FutureOnly, form.Value.Bool),
	})
	addPresets(v, &grant, presets)
	refuseSplitSignature(v.At("objects"), grant.Objects)
	refuseSplitSignature(v.At("except"), grant.Except)
	// A misspelt key would also show up as a missing one.
	if c.report.Faults() == faults {
		checkRecipients(v, grant)
		checkScope(v, &grant)
	}
	c.checkUnmanagedGrant(v, grant)
	return grant
}

// addPresets keeps one preset, and spells out what a second adds. So `access` is one word for every policy.
func addPresets(v form.Value, grant *states.Grant, presets []states.Access) {
	if v.Has("access") && v.At("access").Empty() {
		v.At("access").Errorf("no value is given; write read, write, execute or a list of them, or leave it out")
	}
	for _, preset := range []states.Access{states.Write, states.Read, states.Execute} {
		if slices.Contains(presets, preset) {
			grant.Access = cmp.Or(grant.Access, preset)
		}
	}
	if !slices.Contains(presets, states.Execute) || grant.Access == states.Execute {
		return
	}
	put(&grant.Privileges, states.ClassRoutines, states.ClassRoutines.Privileges())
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
	for _, class := range states.Classes() {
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
		case class == states.ClassParameters && item.Is("alter_system"):
			return "ALTER SYSTEM"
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
	case !gives && (!public || len(grant.Privileges) == 0) && !grant.Names(states.Class.Schemaless):
		v.Errorf("the grant gives no privileges; add `access` or `privileges`, or remove the grant to revoke it")
	case public && grant.GrantOption:
		v.At("grant_option").Errorf("PostgreSQL gives no grant option to public; name a role instead")
	}
	if grant.Database == "" && !grant.Names(states.Class.ClusterWide) {
		v.Errorf("the grant names no database; add `database`")
	}
}
