package apply_test

import (
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

// This file says what new objects get, and what they keep of it under future_only.

// source is where a privilege on an object has come from. Zero allows either, because the catalog does not record it.
type source int

const (
	// fromDefaults was there at the object's creation, by a future_only grant.
	fromDefaults source = iota + 1
	// fromElsewhere can be seen not to have been: the object was without it, or is older than the default privileges.
	fromElsewhere
)

// origin has the schema, since fromDefaults is promised only while the object stays there.
type origin struct {
	source source
	schema string
	// outside is true of a child in a schema that no such grant names. Nothing is recorded there.
	outside bool
}

func (r *reading) readInheritable(g grantLine, o *thing, given []fact) {
	for _, f := range given {
		r.inheritable[f] = r.inheritable[f] || !ended(g.Expires)
		r.watched[f] = r.watched[f] || !g.mirrors(o)
		if !ended(g.Expires) && g.Ensure == states.Unmanaged {
			r.unmanagedHeirs.add(f)
		}
	}
}

// originOf takes a grant option to have the origin of its privilege.
func (m *model) originOf(f fact) source {
	f.option = false
	return m.origins[f].source
}

// traceOrigins takes what earlier future_only grants speak of.
func (t transition) traceOrigins(earlier facts) {
	maps.DeleteFunc(t.origins, func(f fact, o origin) bool {
		return !earlier[f] || o.outside && t.now.watched[f] || o.source == fromDefaults && o.schema != t.find(f.on).schema
	})
	for f := range t.now.inheritable {
		o := t.find(f.on)
		if !t.now.before[f] || !earlier[f] && (t.gave[f] != nil || !t.setByDefault(f, o)) {
			t.origins[f] = origin{fromElsewhere, o.schema, !t.now.watched[f]}
		}
	}
	for f := range t.now.inheritable {
		if o := t.find(f.on); o.above(func(table *thing) bool { return table.schema != o.schema && t.mayInherit(f, table) }) {
			delete(t.origins, f) // A child in another schema may have a copy.
		}
	}
	for f := range earlier {
		if t.originOf(f) != fromElsewhere {
			t.unsure[f] = true
		}
	}
	maps.DeleteFunc(t.origins, func(f fact, _ origin) bool { _, spoken := t.now.inheritable[f]; return !spoken })
	for f, live := range t.now.inheritable {
		if !live && t.originOf(f) != fromElsewhere {
			t.overdue.add(f)
		}
		if !live && t.origins[f].source == fromDefaults {
			t.now.expired.add(f)
		}
	}
}

func (t transition) mayInherit(f fact, table *thing) bool {
	f.on = table.id
	_, spoken := t.now.inheritable[f]
	return spoken && t.originOf(f) != fromElsewhere
}

// setByDefault reports whether anybody's default privileges would give f to an object like o.
func (t transition) setByDefault(f fact, o *thing) bool {
	return slices.ContainsFunc(append(allRoles(), "postgres"), func(creator string) bool {
		return slices.ContainsFunc([]string{o.schema, ""}, func(schema string) bool {
			return t.now.before[fact{role: f.role, on: futureID(creator, schema, o.class), what: f.what}]
		})
	})
}

// created takes note of a new object, and says what lines have promised that it has, or lacks, from its first moment.
func (m *model) created(o *thing, now *reading) facts {
	promised, builtIn := facts{}, m.builtInRights(o)
	inSchema, anywhere := futureID(o.owner, o.schema, o.class), futureID(o.owner, "", o.class)
	for _, f := range builtIn {
		promised[f] = now.after[fact{role: f.role, on: anywhere, what: f.what}]
	}
	for future := range now.after {
		f := fact{future.role, o.id, "", future.what, future.option}
		if future.on != inSchema && future.on != anywhere || f.role == o.owner {
			continue
		}
		if by := m.gave[future]; by != nil && !slices.Contains(builtIn, f) {
			m.gave[f], promised[f] = append(m.gave[f], by...), true
		}
		if now.bequeathed[future] {
			m.origins[f] = origin{source: fromDefaults, schema: o.schema}
		}
	}
	return promised
}
