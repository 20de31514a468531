package apply_test

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/states"
)

// This file says what one grant means, in the terms of docs/states.md and with none of the planner's code.

// thing is an object of the random catalog. With a creator, it stands for the objects that this role will make in the schema,
// or in the whole database if it has none.
type thing struct {
	// id stays the same when the object is renamed.
	id                           string
	class                        states.Class
	schema, name, owner, creator string
	// parent is the table above a partition or child, and serialOf is the table of a serial sequence.
	parent, serialOf               *thing
	partitioned, rowSecurity, view bool
}

// whole is the table that o is a part of, or nil.
func (o *thing) whole() *thing {
	if o.serialOf != nil {
		return o.serialOf
	}
	return o.parent
}

func (o *thing) inSchema() bool { return o.schema != "" && o.creator == "" }

func (o *thing) databaseWide() bool { return o.schema == "" && o.creator != "" }

func clusterWide(class states.Class) bool { return class == "tablespaces" || class == "parameters" }

func schemaless(class states.Class) bool {
	return clusterWide(class) || class == "foreign_servers" || class == "foreign_data_wrappers" || class == "languages"
}

// above reports whether test is true of a table that o is a part of, directly or not.
func (o *thing) above(test func(*thing) bool) bool {
	return o.whole() != nil && (test(o.whole()) || o.whole().above(test))
}

// bypasses is true of a partition or child that lacks the row security of a table above it.
func (o *thing) bypasses() bool {
	return o.parent != nil && !o.rowSecurity && o.above(func(p *thing) bool { return p.rowSecurity })
}

func globbed(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(pattern, name)
		return err == nil && matched
	})
}

func named(patterns []string, o *thing) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if strings.Contains(pattern, ".") {
			return globbed([]string{pattern}, o.schema+"."+o.name)
		}
		return globbed([]string{pattern}, o.name)
	})
}

// grantLine is a grant, with what is needed to read it.
type grantLine struct {
	states.Grant
	*reading
}

// privileges lists what the line gives on each object of a class.
func (g grantLine) privileges(class states.Class) []string {
	var words string
	if g.Access == states.Execute {
		words = map[states.Class]string{"database": "CONNECT", "schema": "USAGE", "routines": "EXECUTE"}[class]
	} else if g.Access != "" {
		words = map[states.Class]string{"database": "CONNECT", "schema": "USAGE", "tables": "SELECT", "sequences": "SELECT"}[class]
	}
	if g.Access == states.Write {
		words += map[states.Class]string{"tables": " INSERT UPDATE DELETE", "sequences": " USAGE"}[class]
	}
	all := strings.Fields(words)
	for _, privilege := range g.Privileges[class] {
		switch {
		case privilege != states.All:
			all = append(all, string(privilege))
		case class == states.ClassTables && g.Columns != nil:
			all = append(all, "SELECT", "INSERT", "UPDATE", "REFERENCES")
		default:
			all = append(all, privilegesOf(class, g.major)...)
		}
	}
	return all
}

func privilegesOf(class states.Class, version int) []string {
	if class == states.ClassParameters {
		return []string{"SET", "ALTER SYSTEM"}
	}
	words := map[states.Class]string{
		"database": "CONNECT CREATE TEMPORARY", "schema": "USAGE CREATE", "sequences": "SELECT USAGE UPDATE", "routines": "EXECUTE", "types": "USAGE",
		"tables": "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER",

		"foreign_servers": "USAGE", "foreign_data_wrappers": "USAGE", "languages": "USAGE", "tablespaces": "CREATE",
	}[class]
	if class == states.ClassTables && version >= 17 {
		words += " MAINTAIN"
	}
	return strings.Fields(words)
}

// facts lists what the line gives a role on o, if it covers o.
func (g grantLine) facts(role string, o *thing) (facts []fact) {
	columns, privileges := []string{""}, g.privileges(o.class)
	if o.class == states.ClassTables && g.Columns != nil {
		columns = g.Columns
	}
	if g.servesWrite(o) && !g.selects(o) {
		privileges = []string{"SELECT", "USAGE"}
	}
	for _, column := range columns {
		for _, privilege := range privileges {
			facts = append(facts, fact{role: role, on: o.id, column: column, what: privilege}.upTo(g.GrantOption)...)
		}
	}
	return facts
}

// selects reports whether `schemas` and `objects` reach o.
func (g grantLine) selects(o *thing) bool {
	return globbed(g.Schemas, o.schema) && (g.Objects == nil || named(g.Objects, o))
}

// servesWrite reports whether o is the serial sequence of a table that `access: write` names, or of a table above that.
func (g grantLine) servesWrite(o *thing) bool {
	return g.Access == states.Write && o.serialOf != nil && (g.selects(o.serialOf) || globbed(g.Schemas, o.schema) &&
		slices.ContainsFunc(g.things, func(part *thing) bool {
			return part.parent != nil && g.selects(part) && part.above(func(p *thing) bool { return p == o.serialOf })
		}))
}

// names reports whether `except` names o, or has a plain name that once left it out.
func (g grantLine) names(o *thing) bool {
	return named(g.Except, o) || slices.ContainsFunc(g.Except, func(name string) bool { return g.leftOut[name][o] })
}

func (g grantLine) excepts(o *thing) bool { return g.names(o) || g.partOfException(o) }

func (g grantLine) partOfException(o *thing) bool {
	return o.above(g.names)
}

// passesOver reports whether the line must not open o to a role, for the sake of row security.
func (g grantLine) passesOver(role string, o *thing) bool {
	exactly := slices.Contains(g.Objects, o.name) || slices.Contains(g.Objects, o.schema+"."+o.name)
	mayBypass := o.bypasses() || o.creator != "" && o.class == states.ClassTables && !g.FutureOnly && g.guarded(o.schema)
	return mayBypass && !exactly && !g.seesAllRows(role)
}

func (g grantLine) covers(role string, o *thing) bool {
	switch {
	case o.class == states.ClassDatabase:
		return true
	case schemaless(o.class):
		return globbed(g.Objects, o.name)
	case o.creator != "":
		return g.setsDefaults(o) && !g.passesOver(role, o) && !g.repeats(role, o)
	case o.class == states.ClassSchema:
		return globbed(g.Schemas, o.name)
	}
	return (g.selects(o) || g.servesWrite(o)) && !g.excepts(o) && !g.passesOver(role, o)
}

// coversWhole reports whether the line speaks of everything in a schema, now and later.
func (g grantLine) coversWhole(schema string) bool {
	return len(g.Objects)+len(g.Except)+len(g.Columns) == 0 && globbed(g.Schemas, schema)
}

func (g grantLine) setsDefaults(o *thing) bool {
	switch {
	case o.databaseWide() && !g.FutureSchemas, !g.coversWhole(o.schema):
		return false
	case g.Creators != nil:
		return slices.Contains(g.Creators, o.creator)
	case o.databaseWide(), g.find("schema "+o.schema).owner == databaseOwner:
		return g.within(o.creator, g.find("database db").owner)
	}
	return g.within(o.creator, g.find("schema "+o.schema).owner)
}

// repeats reports whether o is default privileges in a schema that the line sets for the whole database, and so need not set again.
func (g grantLine) repeats(role string, o *thing) bool {
	return o.creator != "" && !o.databaseWide() && g.setsDefaults(o) && g.covers(role, &thing{class: o.class, creator: o.creator})
}

// givesOnlyAtCreation reports whether o has the line's privileges only if it was created with them.
func (g grantLine) givesOnlyAtCreation(o *thing) bool {
	return g.FutureOnly && o.creator == "" && (o.inSchema() || o.class == states.ClassSchema && g.FutureSchemas)
}

// shuts reports whether the line takes its privileges on o away: o is a part of an exception, or would bypass row security.
func (g grantLine) shuts(role string, o *thing) bool {
	if o.creator != "" {
		return g.setsDefaults(o) && g.passesOver(role, o)
	}
	return o.inSchema() && (g.selects(o) || g.servesWrite(o) || g.mirrors(o)) && (g.partOfException(o) || g.passesOver(role, o) && !g.names(o))
}

// mirrors reports whether o is a child, in another schema, of a table in a schema that the line has no `objects` for.
func (g grantLine) mirrors(o *thing) bool {
	return g.Objects == nil && o.parent != nil && !g.selects(o) && o.above(g.selects)
}

// closes reports whether the line, if it is to PUBLIC, makes PUBLIC exact on o.
func (g grantLine) closes(o *thing) bool {
	if _, listed := g.Privileges[o.class]; !listed {
		return false
	}
	if o.databaseWide() {
		return g.setsDefaults(o)
	}
	if o.creator != "" {
		return g.coversWhole(o.schema)
	}
	return !o.inSchema() && g.covers(states.Public, o) || o.inSchema() && g.selects(o) && !g.excepts(o)
}

// scope lists the objects that the line could give a privilege on.
func (g grantLine) scope() []*thing {
	return slices.DeleteFunc(slices.Clone(g.things), func(o *thing) bool {
		_, listed := g.Privileges[o.class]
		return !o.inSchema() || !globbed(g.Schemas, o.schema) || !listed && len(g.privileges(o.class)) == 0
	})
}

// leavesOut lists those of them that a name matches, or that are parts of a table that it matches.
func (g grantLine) leavesOut(name string) []*thing {
	is := func(o *thing) bool { return named([]string{name}, o) }
	return slices.DeleteFunc(g.scope(), func(o *thing) bool { return !is(o) && !o.above(is) })
}

// broken reports whether a name in `except` matches nothing.
func (g grantLine) broken() bool {
	return len(g.scope()) > 0 && slices.ContainsFunc(g.Except, func(name string) bool { return !strings.Contains(name, "*") && len(g.leavesOut(name)) == 0 })
}

// followExceptions adds to what each plain name in an `except` has left out, and forgets the names that have gone.
func (r *reading) followExceptions() {
	next := map[string]map[*thing]bool{}
	for _, grant := range r.Grants {
		for _, name := range grant.Except {
			if ended(grant.Expires) || strings.HasSuffix(name, "*") {
				continue
			}
			if next[name] == nil {
				next[name] = map[*thing]bool{}
				maps.Copy(next[name], r.leftOut[name])
			}
			for _, o := range (grantLine{grant, r}).leavesOut(name) {
				next[name][o] = true
			}
		}
	}
	r.leftOut = next
}
