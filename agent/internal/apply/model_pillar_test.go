package apply_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/states"
)

// This file adds up the lines of one pillar. It knows nothing of earlier ones.

const (
	// database is the id of the one database, and databaseOwner the role that stands for its owner.
	database      = "db"
	databaseOwner = "pg_database_owner"
)

// catalog holds the objects that the model speaks of.
type catalog struct {
	major  int
	things []*thing
}

func (c *catalog) find(id string) *thing {
	if i := slices.IndexFunc(c.things, func(o *thing) bool { return o.id == id }); i >= 0 {
		return c.things[i]
	}
	return nil
}

// guarded reports whether a schema holds a partitioned table with row security, or a partition or child of any table with it.
// An empty name stands for any schema.
func (c *catalog) guarded(schema string) bool {
	secured := func(o *thing) bool { return o.rowSecurity }
	return slices.ContainsFunc(c.things, func(o *thing) bool {
		return (o.schema == schema || schema == "") && o.class == states.ClassTables && (o.partitioned && secured(o) || o.above(secured))
	})
}

// reading is what a pillar says of a catalog.
type reading struct {
	states.Desired
	*catalog
	// before and after are what the server held around the apply.
	before, after facts

	// gives has, for each fact, the roles whose own keys give it, and the wordings of the grants that do.
	gives map[fact][]string
	// handed is given by unmanaged grants, expired by lines that have ended, and frozen by grants with a broken `except`.
	handed, expired, frozen facts
	// released is covered by unmanaged grants, whether they give it or are frozen.
	released facts
	// shut is taken away on parts of tables, and mirrored is left alone on children in other schemas and in repeated default privileges.
	shut, mirrored facts
	// inheritable is what future_only grants leave on an object that was created with it. It is false if all of them have expired.
	inheritable facts
	// unmanagedHeirs is the part of it that unmanaged grants speak of, and watched the part in the grants' own schemas.
	unmanagedHeirs, watched facts
	// bequeathed has the default privileges of those grants.
	bequeathed facts
	// closed holds the objects on which PUBLIC is exact, and closedByPresent those where that is not only by unmanaged grants.
	closed, closedByPresent map[string]bool
	// leftOut has what each plain name in an `except` has left out so far.
	leftOut map[string]map[*thing]bool
	// failing lists the names of the resources that must fail the run.
	failing []string
}

func ended(at time.Time) bool { return !at.IsZero() && at.Before(time.Now()) }

func read(desired states.Desired, c *catalog, before, after facts, leftOut map[string]map[*thing]bool) *reading {
	r := &reading{
		Desired: desired, catalog: c, before: before, after: after, gives: map[fact][]string{}, handed: facts{}, expired: facts{}, frozen: facts{},
		released: facts{}, shut: facts{}, mirrored: facts{}, closed: map[string]bool{}, closedByPresent: map[string]bool{}, leftOut: leftOut,
		inheritable: facts{}, unmanagedHeirs: facts{}, watched: facts{}, bequeathed: facts{},
	}
	r.followExceptions()
	for name, role := range desired.Roles {
		r.readRole(name, role)
	}
	for label, grant := range desired.Grants {
		g := grantLine{grant, r}
		broken, giver := g.broken() && !ended(g.Expires), wording(label, grant)
		if broken {
			r.failing = append(r.failing, label)
		}
		for _, role := range g.To {
			for _, o := range c.things {
				r.readGrant(g, giver, broken, role, o)
			}
		}
	}
	return r
}

// wording tells one version of a grant from another, but for `ensure`.
func wording(label string, grant states.Grant) string {
	grant.Ensure = states.Present
	return fmt.Sprint(label, grant)
}

func (r *reading) give(by string, given ...fact) {
	for _, f := range given {
		r.gives[f] = append(r.gives[f], by)
	}
}

func (r *reading) readRole(name string, role states.Role) {
	for what, value := range map[string]*bool{
		"SUPERUSER": role.Superuser, "CREATEDB": role.CreateDB, "CREATEROLE": role.CreateRole, "REPLICATION": role.Replication, "BYPASSRLS": role.BypassRLS,
		"LOGIN": new(role.Login && role.Ensure == states.Present), "NOINHERIT": new(role.Inherit != nil && !*role.Inherit),
		"LIMIT": new(role.ConnectionLimit != nil), "SETTING": new(len(role.Settings) > 0),
	} {
		if value != nil && *value {
			r.give(name, fact{role: name, what: what})
		}
	}
	join := func(member, group string, m states.Membership) {
		if given := membership(member, group).upTo(m.Admin); ended(m.Expires) {
			r.expired.add(given...)
		} else {
			r.give(name, given...)
		}
	}
	for group, m := range role.MemberOf {
		join(name, group, m)
	}
	for member, m := range role.Members {
		join(member, name, m)
	}
}

func (r *reading) readGrant(g grantLine, giver string, broken bool, role string, o *thing) {
	given, live := g.facts(role, o), !ended(g.Expires)
	covers := g.covers(role, o)
	if covers && live && g.Ensure == states.Unmanaged && !g.givesOnlyAtCreation(o) {
		r.released.add(given...)
	}
	if g.givesOnlyAtCreation(o) {
		if covers || g.shuts(role, o) || g.mirrors(o) {
			r.readInheritable(g, o, given)
		}
		return
	}
	if covers && live && g.FutureOnly && o.creator != "" {
		r.bequeathed.add(given...)
	}
	switch {
	case !live && (covers || g.shuts(role, o) || g.mirrors(o) || g.repeats(role, o)):
		r.expired.add(given...)
	case covers && broken:
		r.frozen.add(given...)
	case covers && g.Ensure == states.Unmanaged:
		r.handed.add(given...)
	case covers:
		r.give(giver, given...)
	case g.shuts(role, o):
		r.shut.add(given...)
	case g.mirrors(o) && !g.excepts(o), g.repeats(role, o):
		r.mirrored.add(given...)
	}
	if live && role == states.Public && g.closes(o) {
		r.closed[o.id] = true
		r.closedByPresent[o.id] = r.closedByPresent[o.id] || g.Ensure == states.Present
	}
}

func (r *reading) given(f fact) bool { return r.gives[f] != nil || r.handed[f] }

func (r *reading) managed(role string) bool {
	declared, ok := r.Roles[role]
	return ok && declared.Ensure != states.Unmanaged
}

// exact reports whether a role other than PUBLIC loses on o all that no line gives it.
func (r *reading) exact(role string, o *thing) bool {
	if _, declared := r.Databases[database]; !r.managed(role) || !declared && !clusterWide(o.class) {
		return false
	}
	for _, g := range r.Grants {
		if _, listed := g.Privileges[o.class]; slices.Contains(g.To, role) && (schemaless(o.class) && listed || o.databaseWide() && g.FutureSchemas) {
			return true
		}
	}
	return !schemaless(o.class) && !o.databaseWide()
}

// within reports whether role is group, or a member that the pillar gives it, directly or not.
func (r *reading) within(role, group string) bool {
	for via := range r.Roles {
		if r.given(membership(role, via)) && r.within(via, group) {
			return true
		}
	}
	return role == group
}

// seesAllRows is true of a role with `bypassrls` and no members. The model checks both on their own account.
func (r *reading) seesAllRows(role string) bool {
	bypass := fact{role: role, what: "BYPASSRLS"}
	return r.after[bypass] && (r.given(bypass) || !r.managed(role)) && !r.after.hasMembers(role)
}

// freesBypasser reports whether a role with `bypassrls` has lost its last member. It gets the partitions only
// after that member has gone, in a second round, which the first plan cannot show.
func (r *reading) freesBypasser() bool {
	return slices.ContainsFunc(allRoles(), func(role string) bool { return r.seesAllRows(role) && r.before.hasMembers(role) })
}

func (s facts) hasMembers(group string) bool {
	return slices.ContainsFunc(allRoles(), func(member string) bool { return s[membership(member, group)] })
}
