package states

import (
	"fmt"
	"slices"
)

// exceptions follows by OID what the names in one database's `except` lists have left out. A migration that renames
// a table and makes another of its name, or detaches a partition, would otherwise hand out the very rows that were meant.
type exceptions struct {
	before map[string][]uint32
	// objects are all that the database has, if anything is remembered.
	objects map[uint32]located
}

// newExceptions also empties the database's next memory of them, so that a name which has left the pillar is forgotten.
func newExceptions(s *databaseState) exceptions {
	e := exceptions{before: s.next.Excepted}
	s.next.Excepted = map[string][]uint32{}
	if len(e.before) > 0 {
		e.objects = s.objectsByOID()
	}
	return e
}

// leavesOut tells whether a pattern matches an object, or a table that it is part of.
func (p pattern) leavesOut(c *contents, at located) bool {
	matches := func(table located) bool { return p.matches(c, *table.group, table.object, false) }
	return matches(at) || slices.ContainsFunc(c.ancestors(*at.group, at.object), matches)
}

// keepExcepted ignores globs, because renaming a table out of one, as from staging_* after a load, is a way to publish it.
func (p *planner) keepExcepted(in scope, e exceptions) {
	r := in.rule
	r.withheld = map[uint32]bool{}
	for _, pattern := range r.except.all {
		if isGlob(pattern.bare().name()) {
			continue
		}
		var oids []uint32
		for i := range in.groups {
			for _, object := range in.groups[i].Objects {
				if pattern.leavesOut(in.contents, located{&in.groups[i], object}) {
					oids = append(oids, object.OID)
				}
			}
		}
		keys := pattern.memoryKeys(in.schemas)
		var before []uint32
		for _, key := range keys {
			before = Union(before, e.before[key])
		}
		for _, oid := range before {
			at, exists := e.objects[oid]
			if !exists {
				continue
			}
			oids, r.withheld[oid] = append(oids, oid), true
			if at.group.Class == ClassTables && r.schemas[at.group.Schema] && len(in.ancestors(*at.group, at.object)) == 0 && !pattern.leavesOut(in.contents, at) {
				p.warn(r.address, "%q was left out by %q in `except`, and still is; to open it, give it in another grant", at.object.Name, pattern.text)
			}
		}
		for _, key := range keys {
			in.next.Excepted[key] = Union(in.next.Excepted[key], oids)
		}
	}
}

// memoryKeys are the pattern as typed, and with its schema's OID, so that it is still known when the schema is renamed.
func (p pattern) memoryKeys(schemas map[string]schemaRow) []string {
	keys := []string{p.text}
	for _, variant := range p.variants {
		if oid := schemas[variant.schema].OID; oid != 0 {
			keys = append(keys, fmt.Sprintf("%s in schema %d", variant.text, oid))
		}
	}
	return keys
}
