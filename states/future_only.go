package states

import (
	"fmt"
	"slices"
)

// heir is one right that a future_only grant gives to new objects. The catalog does not say whether an object got it from
// default privileges or from a manual GRANT. So the ledger remembers the objects that were older, or were seen without it.
type heir struct {
	class Class
	right
	older map[uint32]bool
}

// forHeirs gives a rule for each right of a future_only grant. Each leaves its right on the objects that were created with it.
func (r *rule) forHeirs() (rules []*rule) {
	if !r.FutureOnly {
		return nil
	}
	classes := ObjectClasses()
	if r.FutureSchemas {
		classes = append(classes, ClassSchema)
	}
	for _, class := range classes {
		for _, given := range r.rights(class, nil) {
			one := *r
			one.To, one.Privileges, one.privileges = []string{given.grantee}, nil, map[Class][]Privilege{class: {given.privilege}}
			one.heir = &heir{class: class, right: given, older: map[uint32]bool{}}
			rules = append(rules, &one)
		}
	}
	return rules
}

// onlyFuture narrows how a future_only rule covers an object or a schema.
func (r *rule) onlyFuture(how cover, oid uint32) cover {
	switch {
	case r.heir == nil || r.heir.older[oid]:
		return uncovered
	case how == covered && !r.ended():
		return inherited
	}
	return how
}

// coversHeirAbove tells whether the object is a part of a table that may have been created with the rule's right.
func (r *rule) coversHeirAbove(c *contents, group objectGroup, object objectRow) bool {
	return r.heir != nil && slices.ContainsFunc(c.ancestors(group, object), func(table located) bool {
		return r.schemas[table.group.Schema] && !r.heir.older[table.object.OID]
	})
}

// olderObjects finds out, for the rules of one database, which objects have nothing from them.
type olderObjects struct {
	*databaseState
	before map[OlderKey][]uint32
	// others are the rules that give something on existing objects, or once did.
	others []*rule
	// defaults has the rights that default privileges give. Its keys have no creator, since an object can change hands.
	defaults map[defaultKey]acl
}

func (p *planner) findOlderObjects(s *databaseState, rules []*rule) {
	o := olderObjects{databaseState: s, before: s.next.Older, defaults: map[defaultKey]acl{}}
	s.next.Older = nil
	heirs := keepRules(rules, func(r *rule) bool { return r.heir != nil })
	if len(heirs) == 0 {
		return
	}
	s.next.Older, o.others = map[OlderKey][]uint32{}, keepRules(rules, func(r *rule) bool { return !r.FutureOnly })
	for _, row := range s.defaults {
		key := defaultKey{schema: row.Schema, class: row.Class}
		o.defaults[key] = append(o.defaults[key], slices.DeleteFunc(slices.Clone(row.ACL), func(e aclEntry) bool { return e.Grantee == row.Creator })...)
	}
	groups := map[defaultKey][]objectGroup{}
	for _, group := range s.groups {
		key := defaultKey{schema: group.Schema, class: group.Class}
		groups[key] = append(groups[key], group)
	}
	for _, r := range heirs {
		grantee, exists := p.roles[r.heir.grantee]
		if !exists && r.heir.grantee != Public {
			continue // It holds nothing yet.
		}
		past := o.recall(r, grantee.OID)
		var schemas []objectGroup
		for name := range r.schemas {
			schema := s.schemas[name]
			schemas = append(schemas, objectGroup{Schema: name, Class: ClassSchema, ACL: schema.ACL, Objects: []objectRow{{OID: schema.OID}}})
			if schema.OID != 0 && r.heir.class != ClassSchema {
				o.sort(r.heir, past, schema, groups[defaultKey{schema: name, class: r.heir.class}])
			}
		}
		if r.heir.class == ClassSchema {
			o.sort(r.heir, past, schemaRow{}, schemas)
		}
	}
}

// OlderKey names a right of a future_only grant within one schema, in the ledger's memory. Zero stands for the whole database, and for PUBLIC.
type OlderKey struct {
	Schema, Grantee uint32
	Class           Class
	Privilege       Privilege
}

const olderKeyFormat = "%d %s %d %s"

// MarshalText lets it be a key in JSON.
func (k OlderKey) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, olderKeyFormat, k.Schema, k.Class, k.Grantee, k.Privilege), nil
}

// UnmarshalText undoes MarshalText.
func (k *OlderKey) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), olderKeyFormat, &k.Schema, &k.Class, &k.Grantee, &k.Privilege)
	return err
}

// olderRecord is what the ledger knows of one right in a whole database.
type olderRecord struct {
	grantee uint32
	// objects are sorted. They are of all schemas, since an object can move.
	objects []uint32
	// everywhere is true if future_schemas gave the right already, so that a schema which has not been seen is a new one.
	everywhere bool
}

func (o olderObjects) recall(r *rule, grantee uint32) olderRecord {
	whole := OlderKey{wholeDatabase, grantee, r.heir.class, r.heir.privilege}
	var lists [][]uint32
	for key, oids := range o.before {
		if key.Schema = wholeDatabase; key == whole {
			lists = append(lists, oids)
		}
	}
	if r.FutureSchemas {
		o.next.Older[whole] = Union(o.next.Older[whole])
	}
	_, everywhere := o.before[whole]
	return olderRecord{grantee, Union(lists...), everywhere}
}

// sort takes the objects of one schema, or the schemas themselves. On first sight, an object counts as having been created with
// the right only if such default privileges already exist, and no other grant explains it.
func (o olderObjects) sort(h *heir, past olderRecord, schema schemaRow, groups []objectGroup) {
	key := OlderKey{schema.OID, past.grantee, h.class, h.privilege}
	_, seen := o.before[key]
	seen = seen || past.everywhere
	byDefault := o.defaults[defaultKey{schema: schema.Name, class: h.class}].holds(h.right) || o.defaults[defaultKey{class: h.class}].holds(h.right)
	var older []uint32
	for _, group := range groups {
		holds := group.ACL.holds(h.right)
		for _, object := range group.Objects {
			if _, was := slices.BinarySearch(past.objects, object.OID); was || !holds || !seen && (!byDefault || o.explains(h, group, object)) {
				older, h.older[object.OID] = append(older, object.OID), true
			}
		}
	}
	o.next.Older[key] = Union(o.next.Older[key], older)
}

func (o olderObjects) explains(h *heir, group objectGroup, object objectRow) bool {
	return slices.ContainsFunc(o.others, func(r *rule) bool {
		if !slices.Contains(r.privileges[h.class], h.privilege) || !slices.Contains(r.To, h.grantee) {
			return false
		}
		if h.class == ClassSchema {
			return r.schemas[group.Schema]
		}
		return len(r.Columns) == 0 && r.cover(o.contents, group, object) == covered
	})
}
