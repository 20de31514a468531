package apply_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

// This file says who owns what after a pillar.

// followOwners lists what is wrong with the owners that an apply has left, and enters them into the catalog.
// PostgreSQL hands the old owner's privileges to the new one, so that is done in before too.
func (c *catalog) followOwners(desired states.Desired, mode states.Mode, owners map[string]string, before, after facts) map[fact]string {
	wrong, declared := map[fact]string{}, desired.Databases[database].Schemas
	if mode == states.Additive {
		declared = nil
	}
	for _, o := range c.things {
		got, listed := owners[o.id]
		if !listed {
			continue
		}
		if allowed := o.nextOwners(declared, before, after); !slices.Contains(allowed, got) {
			wrong[fact{on: o.id}] = fmt.Sprintf("%s belonged to %s and now to %s, but should to %v", o.id, o.owner, got, allowed)
		}
		for _, f := range slices.Collect(maps.Keys(before)) {
			if f.on == o.id && f.role == o.owner {
				delete(before, f)
				f.role = got
				before.add(f)
			}
		}
		o.owner = got
	}
	return wrong
}

// nextOwners has two if it depends on a membership or attribute that the same apply changes.
func (o *thing) nextOwners(declared map[string]states.Schema, before, after facts) []string {
	if want := declared[o.name].Owner; o.class == states.ClassSchema && want != "" {
		return []string{want}
	}
	schema := declared[o.schema]
	if schema.OwnsObjects == nil || !*schema.OwnsObjects {
		return []string{o.owner}
	}
	if !o.view {
		return []string{schema.Owner}
	}
	// A view runs with its owner's rights, so it moves only if its present owner has those of the new one anyway.
	ever, always := maps.Clone(before), maps.Clone(before)
	maps.Copy(ever, after)
	maps.DeleteFunc(always, func(f fact, _ bool) bool { return !after[f] })
	var allowed []string
	if ever.mayBecome(o.owner, schema.Owner) {
		allowed = append(allowed, schema.Owner)
	}
	if !always.mayBecome(o.owner, schema.Owner) {
		allowed = append(allowed, o.owner)
	}
	return allowed
}

func (s facts) mayBecome(role, other string) bool {
	if role == "postgres" || s[fact{role: role, what: "SUPERUSER"}] {
		return true
	}
	reached := []string{role}
	for i := 0; i < len(reached); i++ {
		for _, group := range allRoles() {
			if s[membership(reached[i], group)] && !slices.Contains(reached, group) {
				reached = append(reached, group)
			}
		}
	}
	return slices.Contains(reached, other)
}
