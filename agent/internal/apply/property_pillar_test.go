package apply_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/states"
)

// This file writes random pillars, each an edit of the last.

// pillarRoles may come and go in the pillar. It never declares the rest of allRoles.
func pillarRoles() []string { return []string{"r0", "r1", "r2", "r3", "r4"} }

// allRoles is in the order of memberships: a pillar puts a role only into earlier ones, so that there is no cycle.
func allRoles() []string { return []string{"u0", "r0", "r1", "r2", "u1", "r3", "r4", "u2"} }

// mayBeSuperuser never grants by hand, nor do its members, because PostgreSQL cannot revoke in a superuser's name.
const mayBeSuperuser = "r4"

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }

// some picks one or two.
func some[T any](d dice, items ...T) []T {
	items = slices.Clone(items)
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:1+d.IntN(min(len(items), 2))]
}

func longAgo() time.Time  { return time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC) }
func farAhead() time.Time { return time.Date(2201, 1, 1, 0, 0, 0, 0, time.UTC) }

// author keeps a pillar and edits it.
type author struct {
	dice
	states.Desired
	labels, major int
	// futures is true of a sequence with many grants on future objects, so that they overlap.
	futures bool
}

func newAuthor(d dice, major int) *author {
	a := &author{dice: d, major: major, futures: d.oneIn(3), Desired: states.Desired{
		Roles: map[string]states.Role{}, Databases: map[string]states.Database{database: emptyDatabase()}, Grants: map[string]states.Grant{},
	}}
	for _, name := range pillarRoles() {
		a.Roles[name] = a.role(name, pick(d, states.Present, states.Unmanaged))
	}
	for range 4 {
		a.addMembership()
		a.addGrant()
	}
	a.addSchemalessGrant()
	a.editSchema()
	a.editPublication()
	return a
}

// edit changes a few lines.
func (a *author) edit() {
	if len(a.Databases) == 0 && !a.oneIn(3) {
		a.Databases[database] = emptyDatabase()
	} else if a.oneIn(12) {
		clear(a.Databases)
	}
	for range 2 + a.IntN(4) {
		pick(a.dice, a.addGrant, a.addGrant, a.editGrant, a.editGrant, a.editGrant, a.editGrant, a.addMembership, a.editMembership, a.editRole, a.editRole)()
	}
	for range 1 + a.IntN(2) {
		pick(a.dice, a.addSchemalessGrant, a.editGrant, a.editSchema, a.editPublication)()
	}
}

// publish drops what refers to things that are not declared, and returns a copy of the pillar.
func (a *author) publish(t testing.TB) (desired states.Desired) {
	gone := func(name string) bool {
		_, declared := a.Roles[name]
		return !declared && name != states.Public && name != "postgres"
	}
	for name, role := range a.Roles {
		for _, side := range []*map[string]states.Membership{&role.MemberOf, &role.Members} {
			maps.DeleteFunc(*side, func(other string, _ states.Membership) bool { return gone(other) })
		}
		a.Roles[name] = role
	}
	for label, g := range a.Grants {
		g.To, g.Creators = slices.DeleteFunc(slices.Clone(g.To), gone), slices.DeleteFunc(slices.Clone(g.Creators), gone)
		g.GrantOption = g.GrantOption && !slices.Contains(g.To, states.Public)
		a.Grants[label] = g
		if len(g.To) == 0 || len(a.Databases) == 0 && g.Database != "" || g.Access == "" && len(g.Privileges) == 0 {
			delete(a.Grants, label)
		}
	}
	a.dropOwners(gone)
	if err := json.Unmarshal(must(json.Marshal(a.Desired))(t), &desired); err != nil {
		t.Fatal(err)
	}
	return desired
}

func (a *author) role(name string, ensure states.Ensure) states.Role {
	maybe := func(n int) *bool {
		if a.oneIn(n) {
			return new(true)
		}
		return nil
	}
	role := states.Role{
		Ensure: ensure, Login: ensure == states.Disabled || a.oneIn(2), Exclusive: ensure != states.Unmanaged && a.oneIn(5),
		CreateDB: maybe(4), CreateRole: maybe(10), Replication: maybe(10), BypassRLS: maybe(6),
	}
	if name == mayBeSuperuser {
		role.Superuser = maybe(3)
	}
	if a.oneIn(6) {
		role.Inherit = new(false)
	}
	if a.oneIn(6) {
		role.ConnectionLimit = new(3)
	}
	if a.oneIn(6) {
		role.Settings = states.Settings{"work_mem": {"8MB"}}
	}
	return role
}

func (a *author) editRole() {
	name := pick(a.dice, pillarRoles()...)
	for _, other := range pillarRoles() {
		if _, declared := a.Roles[other]; !declared && a.oneIn(2) {
			name = other
		}
	}
	old, declared := a.Roles[name]
	switch n := a.IntN(6); {
	case !declared || n == 0:
		a.Roles[name] = a.role(name, pick(a.dice, states.Present, states.Present, states.Unmanaged, states.Disabled))
	case n == 1:
		a.Roles[name] = states.Role{Ensure: states.Unmanaged, Login: old.Login}
	case n == 2:
		role := a.role(name, old.Ensure)
		role.MemberOf, role.Members = old.MemberOf, old.Members
		a.Roles[name] = role
	default:
		delete(a.Roles, name)
	}
}

// join declares a membership from the member's side, the group's, or both.
func (a *author) join(member, group string, m states.Membership) {
	a.leave(member, group)
	with := func(side map[string]states.Membership, name string) map[string]states.Membership {
		all := map[string]states.Membership{name: m}
		maps.Copy(all, side)
		return all
	}
	sides := a.IntN(5)
	if role, declared := a.Roles[member]; declared && sides <= 2 {
		role.MemberOf = with(role.MemberOf, group)
		a.Roles[member] = role
	}
	if role, declared := a.Roles[group]; declared && sides >= 2 {
		role.Members = with(role.Members, member)
		a.Roles[group] = role
	}
}

func (a *author) leave(member, group string) {
	delete(a.Roles[member].MemberOf, group)
	delete(a.Roles[group].Members, member)
}

func (a *author) expiry() time.Time {
	return pick(a.dice, time.Time{}, time.Time{}, time.Time{}, time.Time{}, time.Time{}, farAhead(), farAhead(), longAgo())
}

func (a *author) addMembership() {
	roles := pillarRoles()
	i := 1 + a.IntN(len(roles)-1)
	a.join(roles[i], pick(a.dice, roles[:i]...), states.Membership{Admin: a.oneIn(3), Expires: a.expiry()})
}

func (a *author) editMembership() {
	var pairs [][2]string
	for _, member := range pillarRoles() {
		for _, group := range pillarRoles() {
			_, up := a.Roles[member].MemberOf[group]
			if _, down := a.Roles[group].Members[member]; up || down {
				pairs = append(pairs, [2]string{member, group})
			}
		}
	}
	if len(pairs) == 0 {
		return
	}
	if pair := pick(a.dice, pairs...); a.oneIn(2) {
		a.leave(pair[0], pair[1])
	} else {
		a.join(pair[0], pair[1], states.Membership{Admin: a.oneIn(3), Expires: pick(a.dice, time.Time{}, longAgo())})
	}
}

func (a *author) label() string {
	a.labels++
	return fmt.Sprint("g", a.labels)
}

func (a *author) recipients() []string {
	return some(a.dice, append(pillarRoles(), states.Public, states.Public)...)
}

func (a *author) schemas() []string {
	return pick(a.dice, []string{"a"}, []string{"a"}, []string{"b"}, []string{"a", "b"}, []string{"[ab]*"}, []string{"*"}, []string{"public"})
}

func (a *author) objects() []string {
	return some(a.dice, "t1", "t1", "a.t1", "t*", "b.*", "v", "p", "p1", "p*", "h", "h1", "q", "f", "e", "renamed")
}

func (a *author) exceptions() []string {
	return some(a.dice, "t1", "t1", "t1", "a.t1", "b.t1", "p", "p", "a.p", "p2", "h", "h", "v", "q", "t*", "z*", "typo")
}

func (a *author) privileges() map[states.Class][]states.Privilege {
	listed := map[states.Class][]states.Privilege{}
	for _, class := range some[states.Class](a.dice, "database", "schema", "tables", "tables", "sequences", "routines", "types") {
		listed[class] = a.privilegesOn(class)
	}
	return listed
}

func (a *author) privilegesOn(class states.Class) []states.Privilege {
	return pick(a.dice, []states.Privilege{}, []states.Privilege{states.All}, []states.Privilege{states.Privilege(pick(a.dice, privilegesOf(class, 14)...))})
}

func (a *author) addGrant() {
	g := states.Grant{
		To: slices.Compact(a.recipients()), Database: database, Schemas: a.schemas(), Access: pick(a.dice, "", "", states.Read, states.Read, states.Write, states.Write, states.Execute),
		GrantOption: a.oneIn(4), Expires: a.expiry(), Ensure: states.Present,
	}
	if g.Access == "" || a.oneIn(3) {
		g.Privileges = a.privileges()
	}
	switch n := a.IntN(13); {
	case n == 8, a.futures && !a.oneIn(3):
		g = a.forFuture(g)
	case n < 3:
		g.Objects = slices.Compact(a.objects())
	case n < 5:
		g.Except = slices.Compact(a.exceptions())
	case n == 5:
		g.Objects, g.Except = slices.Compact(a.objects()), slices.Compact(a.exceptions())
	case n == 6:
		g.Access, g.Columns, g.Objects = "", some(a.dice, "x", "y"), pick(a.dice, nil, []string{"t1", "p"})
		g.Privileges = map[states.Class][]states.Privilege{"tables": some[states.Privilege](a.dice, "SELECT", "UPDATE")}
	case n == 7:
		g.Creators = some(a.dice, "postgres", "r0", "r1", "r3")
	}
	a.Grants[a.label()] = g
}

// forFuture sets future_schemas, future_only or both.
func (a *author) forFuture(g states.Grant) states.Grant {
	n := a.IntN(3)
	g.Objects, g.Except, g.Columns, g.FutureSchemas, g.FutureOnly = nil, nil, nil, n != 0, n != 1
	if g.FutureSchemas {
		g.Schemas = []string{"*"}
	}
	if a.oneIn(3) {
		g.Creators = some(a.dice, "postgres", "r0", "r1", "r3")
	}
	return g
}

func (a *author) addSchemalessGrant() {
	classes := []states.Class{states.ClassForeignServers, states.ClassForeignDataWrappers, states.ClassLanguages, states.ClassTablespaces}
	if a.major >= 15 {
		classes = append(classes, states.ClassParameters)
	}
	class := pick(a.dice, classes...)
	g := states.Grant{To: slices.Compact(a.recipients()), GrantOption: a.oneIn(4), Expires: a.expiry()}
	if !clusterWide(class) {
		g.Database = database
	}
	a.Grants[a.label()] = a.onSchemaless(g, class)
}

func (a *author) onSchemaless(g states.Grant, class states.Class) states.Grant {
	names := schemalessNames()[class]
	if class != states.ClassParameters {
		names = append(names, "*", "renamed")
	}
	g.Objects, g.Privileges = some(a.dice, names...), map[states.Class][]states.Privilege{class: a.privilegesOn(class)}
	return g
}

func (a *author) editGrant() {
	if len(a.Grants) == 0 {
		return
	}
	label := pick(a.dice, slices.Sorted(maps.Keys(a.Grants))...)
	g := a.Grants[label]
	delete(a.Grants, label)
	switch n := a.IntN(10); {
	case n < 2, n < 6 && g.Ensure == states.Unmanaged:
		return
	case n == 2:
		label = a.label()
	case n == 3:
		g.Ensure = states.Unmanaged
	case n == 4:
		g.Expires = longAgo()
	default:
		g = a.reword(g)
		if len(g.Objects)+len(g.Except) > 0 {
			g.FutureSchemas, g.FutureOnly = false, false
		}
		g.FutureSchemas = g.FutureSchemas && g.Schemas[0] == "*"
	}
	a.Grants[label] = g
}

// reword changes one key of a grant, mostly so that it gives less.
func (a *author) reword(g states.Grant) states.Grant {
	switch n := a.IntN(11); {
	case n == 0:
		g.To = g.To[:1]
	case n == 1:
		g.To = slices.Compact(a.recipients())
	case n == 5:
		g.GrantOption = !g.GrantOption
	case g.Schemas == nil:
		g = a.onSchemaless(g, slices.Collect(maps.Keys(g.Privileges))[0])
	case n == 2:
		g.Schemas = a.schemas()
	case n == 3:
		g.Objects, g.Creators = slices.Compact(a.objects()), nil
	case n == 4:
		g.Except, g.Creators = slices.Compact(a.exceptions()), nil
	case n == 6:
		g.Objects, g.Except, g.Expires, g.Ensure = nil, nil, time.Time{}, states.Present
	case g.Columns != nil:
		g.Columns = some(a.dice, "x", "y")
	case n == 7:
		g.Access = pick(a.dice, states.Read, states.Read, states.Execute)
	case n == 8 && (g.FutureSchemas || g.FutureOnly):
		g.FutureSchemas, g.FutureOnly = false, false
	case n == 8, n == 9:
		g = a.forFuture(g)
	default:
		g.Privileges = a.privileges()
	}
	return g
}
