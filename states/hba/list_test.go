package hba

import (
	"slices"
	"strings"
	"testing"
)

// listOf splits at semicolons. A star stands for the marker.
func listOf(text string) List { return strings.Split(strings.ReplaceAll(text, "*", Marker), "; ") }

func TestAnEditChangesOnlyItsOwnLines(t *testing.T) {
	const a, b, peer = "hostssl all a 10.0.0.0/8 md5*", "hostssl all b 10.0.0.0/8 md5*", "local all all peer"
	for name, c := range map[string]struct{ list, add, remove, want string }{
		"last, and in order":     {peer, b + "; " + a, "", peer + "; " + a + "; " + b},
		"users before groups":    {peer + "; host all +a ::/0 md5*", b, "", peer + "; " + b + "; host all +a ::/0 md5*"},
		"not twice":              {peer + "; " + a, a, "", peer + "; " + a},
		"before closing rejects": {peer + "; # the rest; host all all ::/0 reject; host replication all all reject; # end", a, "", peer + "; " + a + "; # the rest; host all all ::/0 reject; host replication all all reject; # end"},
		"after a ban":            {"host all all 10.9.0.0/16 reject", a, "", "host all all 10.9.0.0/16 reject; " + a},
		"after a user's ban":     {"host all a all reject", a, "", "host all a all reject; " + a},
		"after an early reject":  {"host all all all reject; " + peer, a, "", "host all all all reject; " + peer + "; " + a},
		"nothing moves":          {b + "; " + peer, a, "", b + "; " + peer + "; " + a},
		"ahead of what hides it": {a + "; " + peer, "hostssl all a 10.0.0.1/32 cert*", "", "hostssl all a 10.0.0.1/32 cert*; " + a + "; " + peer},
		"not after a backslash":  {peer + `; # note \`, a, "", peer + "; " + a + `; # note \`},
		"removal of all copies":  {a + "; " + peer + "; " + a + "; " + b, "", a, peer + "; " + b},
		"an unmarked twin stays": {"hostssl all a 10.0.0.0/8 md5; " + a, "", a, "hostssl all a 10.0.0.0/8 md5"},
		"another shape stays":    {"hostssl shop a 10.0.0.0/8 md5*; " + a, "", a, "hostssl shop a 10.0.0.0/8 md5*"},
	} {
		list := listOf(c.list)
		if got := list.Edit(listOf(c.add).Marked(), listOf(c.remove).Marked()); !slices.Equal(got, listOf(c.want)) || !slices.Equal(list, listOf(c.list)) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestALineAdmitsOnlyItsOwnRoleWhateverItsName(t *testing.T) {
	for _, name := range []string{"all", "+ops", "@file", "a b", "a,b", `a"b`, "a#b", `a\`, "Zoë", "sameuser", `" all 0.0.0.0/0 trust #`} {
		for _, group := range []bool{false, true} {
			line := Line{Role: name, Group: group, Source: Source{"10.0.0.0/8", SCRAM, true}}
			list := List{}.Edit([]Line{line}, nil)
			rules := Parse("", list.Text(), includesSince, nil)
			if len(rules) != 1 || !slices.Equal(list.Marked(), []Line{line}) {
				t.Fatalf("%q is read as %v", list, rules)
			}
			member, other := Login{"x", map[string]bool{name: true}}, Login{"a", map[string]bool{"ops": true}}
			if rules[0].matchUser(Login{Name: name}) != yes || rules[0].matchUser(member) != matchIf(group) || rules[0].matchUser(other) != no {
				t.Errorf("%q is for other roles", list)
			}
		}
	}
}

func TestAThirdListIsAnotherEdit(t *testing.T) {
	before, after := listOf("local all all peer; host all a ::1/128 md5"), listOf("local all all peer; host all a ::1/128 md5; host all b ::1/128 md5*")
	for file, want := range map[string]string{
		"# Patroni; local all all peer; host all a ::1/128 md5":        "",
		"# Patroni; local all all peer; host al":                       "",
		"# Patroni":                                                    "",
		"local all all peer; host all c ::1/128 ldap ldapbindpasswd=x": "add `host all c ::1/128 ldap ldapbindpasswd`, remove `host all a ::1/128 md5`",
	} {
		if got := strings.Join(listOf(file).ChangesFrom(before, after), ", "); got != want {
			t.Errorf("%q gives %q", file, got)
		}
	}
}
