package apply_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/states"
)

// This file says who may have what after each pillar of a sequence. It follows docs/states.md, and uses none of the planner's code.

// fact is one thing that a role holds itself, whoever granted it: a privilege on an object, a
// membership in a group, or an attribute. A grant or admin option is a fact of its own.
type fact struct {
	role, on, column, what string
	option                 bool
}

func membership(member, group string) fact { return fact{role: member, on: group, what: "MEMBER"} }

func (f fact) upTo(option bool) []fact {
	if !option {
		return []fact{f}
	}
	return []fact{f, {f.role, f.on, f.column, f.what, true}}
}

// isRestriction is true of the attributes that are not rights.
func (f fact) isRestriction() bool { return f.what == "NOINHERIT" || f.what == "LIMIT" }

func (f fact) String() string {
	text := f.what
	if f.column != "" {
		text += " (" + f.column + ")"
	}
	if f.on != "" {
		text += " on " + f.on
	}
	if f.option {
		text += " with the option"
	}
	return text
}

type facts map[fact]bool

func (s facts) add(more ...fact) {
	for _, f := range more {
		s[f] = true
	}
}

// verdict says whether a fact must be held, and by which rule. The zero value allows both, for where the manual is silent.
type verdict struct {
	held bool
	rule string
}

// model is what has to be remembered from one pillar to the next.
type model struct {
	*catalog
	// gave holds what lines have given and is still to end with them, as reading.gives does.
	gave map[fact][]string
	// builtIn holds PUBLIC's built-in rights as they were before a line spoke of them.
	builtIn facts
	// known holds the roles that are managed or retired.
	known map[string]bool
	// earlier holds the last pillar that was enforced, and the additive ones since.
	earlier []*reading
	// origins says where the privileges that future_only grants speak of have come from.
	origins map[fact]origin
	// published holds the publications that are dropped when their lines go.
	published map[string]bool
	// listed has, for each publication, the id of the table that each of its names has stood for.
	listed map[string]map[string]string
}

func newModel(c *catalog) *model {
	return &model{catalog: c, gave: map[fact][]string{}, builtIn: facts{}, known: map[string]bool{}, origins: map[fact]origin{}, published: map[string]bool{}}
}

// transition is one apply.
type transition struct {
	*model
	now      *reading
	additive bool
	// unsure may or may not count as given by a line that has ended.
	unsure facts
	// overdue is the same for lines that have expired, which may end it under additive mode too.
	overdue facts
}

// step takes the model through an apply that led from now.before to now.after, and lists what is wrong.
func (m *model) step(now *reading, mode states.Mode) map[fact]string {
	t, after := transition{m, now, mode == states.Additive, facts{}, maps.Clone(now.expired)}, now.after
	t.traceOrigins(t.recall())
	t.handOver()

	all := maps.Clone(after)
	for _, more := range []facts{now.before, now.handed, m.builtIn} {
		all.add(slices.Collect(maps.Keys(more))...)
	}
	all.add(slices.Collect(maps.Keys(now.gives))...)
	wrong := map[fact]string{}
	for f := range all {
		if v := t.expect(f); v.rule != "" && v.held != after[f] {
			verb := map[[2]bool]string{{true, true}: "kept", {true, false}: "lost", {false, true}: "got", {false, false}: "did not get"}
			wrong[f] = fmt.Sprintf("%s %s %s, but %s", f.role, verb[[2]bool{now.before[f], after[f]}], f, v.rule)
		}
	}
	t.remember()
	return wrong
}

// recall finds what an earlier line covers but never gave, such as a table that got the line's name since the last apply.
// It returns what earlier future_only grants speak of.
func (t transition) recall() facts {
	inheritable := facts{}
	for _, earlier := range t.earlier {
		then := read(earlier.Desired, t.catalog, t.now.before, t.now.before, nil)
		t.unsure.add(slices.Concat(slices.Collect(maps.Keys(then.gives)), slices.Collect(maps.Keys(earlier.gives)))...)
		for _, more := range []facts{then.frozen, then.mirrored, earlier.mirrored, then.shut, earlier.shut} {
			maps.Copy(t.unsure, more)
		}
		maps.Copy(t.overdue, then.expired)
		maps.Copy(t.overdue, earlier.expired)
		for _, more := range []facts{then.inheritable, earlier.inheritable} {
			for f, live := range more {
				inheritable[f], t.overdue[f] = true, t.overdue[f] || !live && t.originOf(f) != fromElsewhere
			}
		}
	}
	return inheritable
}

// handOver forgets what a grant gave, or the own keys of a role, when that becomes unmanaged.
func (t transition) handOver() {
	for label, grant := range t.now.Grants {
		if grant.Ensure == states.Unmanaged {
			t.forget(wording(label, grant))
		}
	}
	for name, role := range t.now.Roles {
		if !t.known[name] || role.Ensure != states.Unmanaged {
			continue
		}
		// The manual speaks only of an entry that is replaced whole.
		bare := reflect.DeepEqual(role, states.Role{Ensure: states.Unmanaged, Login: role.Login})
		for _, f := range t.forget(name) {
			t.unsure[f] = !bare
		}
		delete(t.known, name)
	}
}

// forget lists the facts that only this giver gave.
func (m *model) forget(giver string) (freed []fact) {
	for f, by := range m.gave {
		if m.gave[f] = slices.DeleteFunc(by, func(other string) bool { return other == giver }); len(m.gave[f]) == 0 {
			delete(m.gave, f)
			freed = append(freed, f)
		}
	}
	return freed
}

func (t transition) retired(role string) bool {
	_, declared := t.now.Roles[role]
	return t.known[role] && !declared
}

func (t transition) unchanged(f fact, rule string) verdict { return verdict{t.now.before[f], rule} }

func (t transition) expect(f fact) verdict {
	if base := (fact{f.role, f.on, f.column, f.what, false}); f.option && !t.now.after[base] {
		return verdict{} // The verdict on the privilege itself says it all.
	}
	switch {
	case f.on == "":
		return t.expectAttribute(f)
	case f.what == "INHERITS":
		return t.expectInheritance(f)
	case f.what == "MEMBER":
		return t.expectMembership(f)
	}
	o := t.find(f.on)
	switch {
	case o == nil:
		return t.unchanged(f, "the pillar has nothing to do with that object")
	case f.role == o.creator, f.role == o.owner && (f.option || f.column != ""):
		return verdict{} // It makes no difference to an owner.
	case f.role == o.owner:
		return t.unchanged(f, "an owner's rights are never changed")
	case f.column != "" && t.now.after[fact{f.role, f.on, "", f.what, f.option}]:
		return verdict{} // The table's privilege covers the column.
	}
	return t.expectPrivilege(f)
}

func (t transition) expectAttribute(f fact) verdict {
	switch {
	case f.isRestriction() && t.additive && t.now.managed(f.role) && !t.now.given(f):
		return verdict{}
	case f.isRestriction() && t.additive:
		return t.unchanged(f, "additive mode takes nothing away")
	case f.isRestriction() && !t.now.managed(f.role) && !t.now.given(f):
		return t.unchanged(f, "a restriction stays")
	}
	return t.expectByLines(f, t.now.managed(f.role))
}

func (t transition) expectMembership(f fact) verdict {
	_, declared := t.now.Roles[f.role]
	exclusive := t.now.managed(f.on) && t.now.Roles[f.on].Exclusive
	if t.retired(f.on) && !t.additive {
		return verdict{false, "a retired role has no members"}
	}
	v := t.expectByLines(f, t.now.managed(f.role) || exclusive && !declared)
	if exclusive && v.held && !t.now.given(f) && !t.additive {
		return verdict{} // The manual does not say whether `exclusive` removes an unmanaged member.
	}
	return v
}

// expectInheritance is for PostgreSQL 16 and later, where each membership says whether the group's privileges are used.
func (t transition) expectInheritance(f fact) verdict {
	member := membership(f.role, f.on)
	switch {
	case !t.now.after[member]:
		return verdict{}
	case t.now.managed(f.role) && !t.additive:
		return verdict{!t.now.given(fact{role: f.role, what: "NOINHERIT"}), "`inherit` says otherwise"}
	case t.now.given(member) && (!t.now.before[f] || t.now.Roles[f.on].Exclusive):
		return verdict{}
	}
	return t.unchanged(f, "no line speaks of it")
}

func (t transition) expectPrivilege(f fact) verdict {
	was, remembered := t.builtIn[f]
	switch {
	case t.now.given(f):
		return verdict{true, "a line gives it"}
	case t.now.inheritable[f] && t.originOf(f) == fromDefaults && t.origins[f].source == fromDefaults:
		return t.unchanged(f, "the object was created with it, under a future_only grant")
	case t.now.inheritable[f] && t.originOf(f) != fromElsewhere && t.now.before[f]:
		return verdict{}
	case t.now.frozen[f]:
		return t.unchanged(f, "a grant with a broken `except` changes nothing")
	case t.now.mirrored[f] && t.gave[f] != nil:
		return verdict{} // One rule ends it with its line, and another leaves it to the child.
	case t.now.mirrored[f] && t.find(f.on).creator != "" && t.now.freesBypasser():
		return verdict{} // The first round needed it in the schema, and only the second can set it for the database.
	case t.now.mirrored[f]:
		return t.unchanged(f, "a child in another schema, or a repeated default privilege, is left alone")
	case t.additive && remembered && was && !t.now.closed[f.on] && !t.now.before[f]:
		return verdict{} // The manual does not say whether additive mode opens what a line had closed.
	case t.additive && !t.overdue[f]:
		return t.unchanged(f, "additive mode takes nothing away")
	case !t.additive && t.now.shut[f]:
		return verdict{false, "it is on a part of an exception, or bypasses row security"}
	case f.role != states.Public:
		return t.expectByLines(f, t.now.exact(f.role, t.find(f.on)))
	case !t.additive && t.now.closed[f.on]:
		return verdict{false, "PUBLIC is exact there"}
	case remembered && t.now.closed[f.on]:
		return verdict{} // Under additive mode, one line closes it and another has expired.
	case remembered:
		return verdict{was, "a built-in right goes back to what it was before the line"}
	}
	return t.expectByLines(f, false)
}

// expectByLines holds the rules that are the same for every kind of fact.
func (t transition) expectByLines(f fact, exact bool) verdict {
	switch {
	case t.now.given(f):
		return verdict{true, "a line gives it"}
	case !t.now.before[f]:
		return verdict{false, "no line gives it"}
	case t.now.expired[f] && t.gave[f] != nil:
		return verdict{false, "its line has expired"}
	case t.additive && !t.overdue[f]:
		return verdict{true, "additive mode takes nothing away"}
	case t.additive:
		return verdict{}
	case t.retired(f.role):
		return verdict{false, "the role is retired"}
	case exact:
		return verdict{false, "the role is exact there"}
	case t.gave[f] != nil:
		return verdict{false, "the line that gave it is gone"}
	case t.overdue[f] || t.unsure[f]:
		return verdict{}
	}
	return verdict{true, "no line gave it"}
}

func (t transition) remember() {
	maps.DeleteFunc(t.gave, func(f fact, _ []string) bool {
		inherited := t.now.inheritable[f] && t.origins[f].source == fromDefaults && !t.now.unmanagedHeirs[f]
		return !t.now.after[f] || t.now.released[f] || !t.additive && !t.now.frozen[f] && !inherited
	})
	for f, by := range t.now.gives {
		if !f.isRestriction() {
			t.gave[f] = append(t.gave[f], by...)
		}
	}
	for _, o := range t.things {
		for _, f := range t.builtInRights(o) {
			t.rememberBuiltIn(f)
		}
	}
	for name := range t.now.Roles {
		t.known[name] = t.now.managed(name)
	}
	if !t.additive {
		t.earlier = nil
	}
	t.earlier = append(t.earlier, t.now)
}

func (t transition) rememberBuiltIn(f fact) {
	delete(t.gave, f) // It does not end with its line, but goes back to what it was.
	was, remembered := t.builtIn[f]
	switch {
	case t.now.gives[f] != nil || t.now.closedByPresent[f.on] || t.now.frozen[f] && !t.now.released[f]:
		if !remembered {
			t.builtIn[f] = t.now.before[f]
		}
	case t.now.released[f] || t.now.closed[f.on] || !t.additive || t.now.after[f] == was:
		delete(t.builtIn, f)
	}
}

func (c *catalog) builtInRights(o *thing) (rights []fact) {
	words := map[states.Class]string{"database": "CONNECT TEMPORARY", "routines": "EXECUTE", "types": "USAGE", "languages": "USAGE"}[o.class]
	if o.id == "schema public" {
		words = "USAGE"
		if c.major < 15 {
			words += " CREATE"
		}
	}
	for what := range strings.FieldsSeq(words) {
		if o.creator == "" || o.databaseWide() {
			rights = append(rights, fact{role: states.Public, on: o.id, what: what})
		}
	}
	return rights
}

func futureID(creator, schema string, class states.Class) string {
	return fmt.Sprintf("future %s of %s in %s", class, creator, schema)
}
