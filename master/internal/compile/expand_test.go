package compile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

// grantOn is a pillar with one grant, g, on line 4.
func grantOn(database string, more ...string) string {
	return `groups: {r: }
databases: {a1: , a2: , "b*": , b/c: , postgres: , a3: {ensure: Absent, deletion_policy: delete}}
grants: {g: {to: r, database: ` + database + ", privileges: {database: connect}}" + strings.Join(more, "") + "}\n"
}

func expanded(t *testing.T, root *pillar.Node) *pillar.Node {
	t.Helper()
	root, err := Expand(root)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestAGrantIsRepeatedForEachDatabase(t *testing.T) {
	for database, want := range map[string]string{
		"a1":             "g=a1",
		"[a1]":           "g=a1",
		`"b*"`:           "g=b*",
		"[a2, a1]":       "g@a1=a1 g@a2=a2",
		`[a1, "a?"]`:     "g@a1=a1 g@a2=a2",
		`"a[!1]"`:        "g@a2=a2",
		`"b[*]"`:         "g@b*=b*",
		`[a1, "b*"]`:     "g@a1=a1 g@b*=b*",
		`"*"`:            "g@a1=a1 g@a2=a2 g@b*=b* g@b/c=b/c g@postgres=postgres",
		`"nothing_*"`:    "",
		`[a1, "none_*"]`: "g@a1=a1",
	} {
		var got []string
		for label, grant := range valid(t, grantOn(database)).Desired.Grants {
			got = append(got, label+"="+grant.Database)
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", database, got, want)
		}
	}
	if grants := valid(t, grantOn(`"o*"`)+"apps: {orders: }").Desired.Grants; grants["g@orders"].Database != "orders" {
		t.Errorf("the glob misses an app's database: %v", grants)
	}
}

func TestAFaultOfARepeatedGrantGetsOneMessage(t *testing.T) {
	const other = ", g@a1: {to: r, database: a2, privileges: {database: connect}}"
	for body, want := range map[string]string{
		grantOn("[]"):                                   `a.sls:4: grant "g": database: the list is empty`,
		grantOn("[a1, a9]"):                             `grant "g": database: database "a9" is not declared`,
		grantOn("[a1, a3]"):                             `database "a3" is to be dropped`,
		grantOn("[[a1]]"):                               "expected a name, not a list",
		grantOn(`"a["`):                                 `database "a[" is not declared`,
		grantOn(`"a*"`, other):                          `the label "g@a1", which the grant at a.sls:4 has too`,
		grantOn(`"*", acess: read`):                     `a.sls:4: grant "g": unknown key "acess"`,
		grantOn(`"z*", acess: read`):                    `a.sls:4: grant "g": unknown key "acess"`,
		grantOn(`"z*", creators: who`):                  `role "who" is not declared`,
		grantOn(`"*", schemas: pgpillar, access: read`): "holds the ledger",
	} {
		wantOne(t, true, body, want)
	}
	wantOne(t, false, grantOn(`"z*"`), `a.sls:4: grant "g": database: "z*" matches no declared database`)
}

func TestExpansionHasALimit(t *testing.T) {
	var databases, grants strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&databases, "d%d: , ", i)
		fmt.Fprintf(&grants, `g%d: {to: public, database: "x*", privileges: {database: []}}, `, i)
	}
	wantOne(t, true, "databases: {"+databases.String()+"}\ngrants: {"+grants.String()+"}", "use fewer, or narrower globs")
}

func TestExpandingChangesNeitherItsInputNorItsResult(t *testing.T) {
	root := merged(t, grantOn(`"*"`, `, h: {database: "z*"}`)+"apps: {o: }", "users: {o_app: {password: false}}")
	before, _ := root.MarshalJSON()
	once := expanded(t, root)
	if after, _ := root.MarshalJSON(); string(after) != string(before) {
		t.Errorf("the input became %s", after)
	}
	if twice := expanded(t, once); twice != once || once == root {
		t.Error("a second expansion does something, or the first does not")
	}
}

func TestAnExpandedPillarHidesThePasswordsThatItOverrides(t *testing.T) {
	root, err := pillar.ParseYAML("a.sls", []byte(`mine: &p canary
pgpillar: {apps: {o: {password: *p}, p: {password: canary}}, users: {o_app: {password: false}, o_migrator: {password: false}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := expanded(t, root).Masked().MarshalJSON(); strings.Contains(string(text), "canary") {
		t.Error(string(text))
	}
}

func TestAMixKeepsOneResourceOfShorthand(t *testing.T) {
	old := expanded(t, merged(t, grantOn(`"a*"`)+"apps: {o: {password: false}, gone: }"))
	latest := expanded(t, merged(t, grantOn("[a1, postgres]")+"apps: {o: }"))
	state, err := Cluster(Mix(latest, []Part{{Root: old, Addresses: []states.Address{
		{Type: states.TypeUser, Name: "o_app"}, {Type: states.TypeGroup, Name: "gone_ro"},
		{Type: states.TypeGrant, Name: "g@a2"}, {Type: states.TypeGrant, Name: "g@postgres"},
	}}}))
	if err != nil {
		t.Fatal(err)
	}
	d := state.Desired
	got := fmt.Sprint(slices.Sorted(maps.Keys(d.Roles)), slices.Sorted(maps.Keys(d.Grants)), slices.Sorted(maps.Keys(state.Passwords)))
	if want := "[gone_ro o_app o_migrator o_owner o_ro o_rw r] [g@a1 g@a2 o.closed o.public o.ro o.rw] [o_migrator]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func BenchmarkExpand(b *testing.B) {
	for _, c := range []struct{ name, section, entry string }{
		{"plain", "grants", "{to: r, database: d, schemas: s, access: read}"},
		{"apps", "apps", "{}"},
	} {
		for _, count := range []int{100, 10_000} {
			var text strings.Builder
			for i := range count {
				fmt.Fprintf(&text, "    n%d: %s\n", i, c.entry)
			}
			root, err := pillar.ParseYAML("a.sls", []byte("pgpillar:\n  "+c.section+":\n"+text.String()))
			if err != nil {
				b.Fatal(err)
			}
			b.Run(fmt.Sprint(c.name, count), func(b *testing.B) {
				for b.Loop() {
					if _, err := Expand(root); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
