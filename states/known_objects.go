package states

import (
	"maps"
	"slices"
	"strings"
)

// KnownObjects lists, by database, the objects that existed when an apply inspected it. The apply ignores later ones. Otherwise it
// would never end in a schema where tables are created all the time.
type KnownObjects map[string]*contents

// KnownObjectsAfter returns the objects that count once these steps have run. It sets no limit for a database in which more than
// privileges changed, because its default privileges or extensions may have given something to new objects.
func (s *Snapshot) KnownObjectsAfter(applied []Step) KnownObjects {
	next := KnownObjects{}
	maps.Copy(next, s.contents)
	for _, step := range applied {
		if verb, _, _ := strings.Cut(step.SQL, " "); verb != "GRANT" && verb != "REVOKE" && verb != "SET" {
			delete(next, step.Database)
		}
	}
	return next
}

// LimitTo leaves out the objects that are not known. The next apply handles them.
func (s *Snapshot) LimitTo(h KnownObjects) *Snapshot {
	narrowed := *s
	narrowed.contents = maps.Clone(s.contents)
	for name, now := range s.contents {
		if before := h[name]; before != nil && before != now {
			narrowed.contents[name] = now.limitTo(before)
		}
	}
	return &narrowed
}

func (c *contents) limitTo(before *contents) *contents {
	type identity struct {
		class Class
		oid   uint32
	}
	known := map[identity]bool{}
	for _, group := range before.groups {
		for _, object := range group.Objects {
			known[identity{group.Class, object.OID}] = true
		}
	}
	narrowed := *c
	narrowed.groups = nil
	for _, group := range c.groups {
		isNew := func(o objectRow) bool { return !known[identity{group.Class, o.OID}] }
		if slices.ContainsFunc(group.Objects, isNew) {
			group.Objects = slices.DeleteFunc(slices.Clone(group.Objects), isNew)
		}
		if len(group.Objects) > 0 {
			narrowed.groups = append(narrowed.groups, group)
		}
	}
	return &narrowed
}
