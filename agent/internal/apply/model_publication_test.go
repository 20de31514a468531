package apply_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

// This file says which publications there are after a pillar.

// publication has sorted lists. Its members are the ids of its tables and schemas.
type publication struct {
	OID                 uint32
	Owner               string
	AllTables, ViaRoot  bool
	Operations, Members []string
}

// stepPublications takes the model through an apply, and lists what is wrong. It adds to now.failing.
func (m *model) stepPublications(now *reading, mode states.Mode, before, after map[string]publication) (wrong []string) {
	declared, expected := now.Databases[database].Publications, maps.Clone(before)
	for name := range m.published {
		_, stays := declared[name]
		if _, exists := before[name]; !stays && (!exists || mode != states.Additive) {
			delete(expected, name)
			delete(m.published, name)
		}
	}
	earlier := m.listed
	m.listed = map[string]map[string]string{}
	for name, line := range declared {
		have, exists := before[name]
		if line.Ensure == states.Unmanaged {
			delete(m.published, name)
		} else if !exists || mode != states.Additive {
			m.published[name] = true
		}
		tables := m.tablesNamed(earlier[name], line, have)
		want, namesView := m.readPublication(line, tables, cmp.Or(have.Owner, "postgres"))
		switch {
		case !exists && line.Ensure == states.Unmanaged:
			continue
		case !exists, have.AllTables != want.AllTables && line.Ensure == states.Present && mode != states.Additive:
			want.OID = after[name].OID
			expected[name] = want
		case have.AllTables == want.AllTables || line.Ensure == states.Unmanaged:
			expected[name] = have.altered(want, line.Ensure == states.Present, mode == states.Additive)
		}
		if expected[name].AllTables == want.AllTables || line.Ensure == states.Unmanaged {
			m.listed[name] = tables
		}
		if namesView && !expected[name].AllTables {
			now.failing = append(now.failing, name)
		}
	}
	for _, name := range sortedSet(slices.Collect(maps.Keys(expected)), slices.Collect(maps.Keys(after))) {
		if !reflect.DeepEqual(after[name], expected[name]) {
			wrong = append(wrong, fmt.Sprintf("publication %s was %+v and is %+v, but should be %+v", name, before[name], after[name], expected[name]))
		}
	}
	return wrong
}

// tablesNamed has the id for each of a line's names. A published table keeps its name there, until another takes it.
func (c *catalog) tablesNamed(earlier map[string]string, line states.Publication, have publication) map[string]string {
	ids := map[string]string{}
	for _, name := range line.Tables {
		if i := slices.IndexFunc(c.things, func(o *thing) bool { return o.class == states.ClassTables && o.schema+"."+o.name == name }); i >= 0 {
			ids[name] = c.things[i].id
		} else if slices.Contains(have.Members, earlier[name]) {
			ids[name] = earlier[name]
		}
	}
	return ids
}

// sortedSet is nil if it is empty.
func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// readPublication passes over views.
func (c *catalog) readPublication(line states.Publication, tables map[string]string, owner string) (p publication, namesView bool) {
	p = publication{Owner: cmp.Or(line.Owner, owner), AllTables: line.AllTables, ViaRoot: line.ViaPartitionRoot}
	for _, operation := range []states.Operation{"delete", "insert", "truncate", "update"} {
		if line.Publish == nil || slices.Contains(line.Publish, operation) {
			p.Operations = append(p.Operations, string(operation))
		}
	}
	for _, o := range c.things {
		listed := slices.Contains(slices.Collect(maps.Values(tables)), o.id) || o.class == states.ClassSchema && slices.Contains(line.Schemas, o.name)
		if listed && o.view {
			namesView = true
		} else if listed {
			p.Members = sortedSet(p.Members, []string{o.id})
		}
	}
	return p, namesView
}

func (p publication) altered(want publication, managed, additive bool) publication {
	if managed && (!additive || slices.Equal(sortedSet(p.Operations, want.Operations), want.Operations)) {
		p.Operations, p.ViaRoot = want.Operations, want.ViaRoot
	}
	if !additive {
		p.Owner = want.Owner
	}
	if managed && !additive {
		p.Members = want.Members
	} else if !p.AllTables {
		p.Members = sortedSet(p.Members, want.Members)
	}
	return p
}
