package states

import (
	"maps"
	"slices"
	"strings"
)

// Horizon says which objects an apply answers for: by database, those that were there when it
// looked. Without one, a schema in which tables come and go would keep it from ever ending.
type Horizon map[string]*contents

// HorizonAfter gives the one that holds once these steps have run. A database in which more than objects' privileges
// changed has none. Its default privileges or extensions may have given something to objects that came meanwhile.
func (s *Snapshot) HorizonAfter(applied []Step) Horizon {
	next := Horizon{}
	maps.Copy(next, s.contents)
	for _, step := range applied {
		if verb, _, _ := strings.Cut(step.SQL, " "); verb != "GRANT" && verb != "REVOKE" && verb != "SET" {
			delete(next, step.Database)
		}
	}
	return next
}

// Upto leaves out the objects that lie beyond a horizon. They are for the next apply.
func (s *Snapshot) Upto(h Horizon) *Snapshot {
	narrowed := *s
	narrowed.contents = maps.Clone(s.contents)
	for name, now := range s.contents {
		if before := h[name]; before != nil && before != now {
			narrowed.contents[name] = now.upto(before)
		}
	}
	return &narrowed
}

func (c *contents) upto(before *contents) *contents {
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
