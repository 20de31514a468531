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
	for name, line := range declared {
		have, exists := before[name]
		if line.Ensure == states.Unmanaged {
			delete(m.published, name)
		} else if !exists || mode != states.Additive {
			m.published[name] = true
		}
		want, namesView := m.readPublication(line, cmp.Or(have.Owner, "postgres"))
		switch {
		case !exists && line.Ensure == states.Unmanaged:
			continue
		case !exists, have.AllTables != want.AllTables && line.Ensure == states.Present && mode != states.Additive:
			want.OID = after[name].OID
			expected[name] = want
		case have.AllTables == want.AllTables || line.Ensure == states.Unmanaged:
			expected[name] = have.altered(want, line.Ensure == states.Present, mode == states.Additive)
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

// sortedSet is nil if it is empty.
func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// readPublication passes over the tables that do not exist, and over views.
func (c *catalog) readPublication(line states.Publication, owner string) (p publication, namesView bool) {
	p = publication{Owner: cmp.Or(line.Owner, owner), AllTables: line.AllTables, ViaRoot: line.ViaPartitionRoot}
	for _, operation := range []states.Operation{"delete", "insert", "truncate", "update"} {
		if line.Publish == nil || slices.Contains(line.Publish, operation) {
			p.Operations = append(p.Operations, string(operation))
		}
	}
	for _, o := range c.things {
		listed := o.class == states.ClassTables && slices.Contains(line.Tables, o.schema+"."+o.name) || o.class == states.ClassSchema && slices.Contains(line.Schemas, o.name)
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
