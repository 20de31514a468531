package compile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

// merged renders a.sls, b.sls and so on, each of which has a body under the pgpillar key.
func merged(t *testing.T, bodies ...string) *pillar.Node {
	t.Helper()
	files, names := fstest.MapFS{}, []string{}
	for i, body := range bodies {
		names = append(names, string(rune('a'+i)))
		files[names[i]+".sls"] = &fstest.MapFile{Data: []byte("#!yaml\npgpillar:\n  " + strings.ReplaceAll(body, "\n", "\n  "))}
	}
	files["top.sls"] = &fstest.MapFile{Data: []byte("base: {'*': [" + strings.Join(names, ", ") + "]}")}
	rendered, err := pillar.NewTree(files, pillar.Options{}).Render(t.Context(), pillar.Cluster{Name: "c"})
	if err != nil {
		t.Fatal(err)
	}
	return rendered.Root
}

func wantSameState(t *testing.T, short, long string) {
	t.Helper()
	got := valid(t, short)
	if diff := cmp.Diff(valid(t, long).Desired, got.Desired); diff != "" {
		t.Errorf("%s\n%s", short, diff)
	}
	if len(got.Warnings) > 0 {
		t.Errorf("%s\n%v", short, got.Warnings)
	}
}

// wantOne checks that a pillar has exactly one error or, if it is valid, exactly one warning.
func wantOne(t *testing.T, isError bool, body, want string) {
	t.Helper()
	state, err := compiled(t, body)
	got := fmt.Sprint(err)
	if err == nil && len(state.Warnings) == 1 {
		got = state.Warnings[0].Error()
	}
	if (err != nil) != isError || !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "canary") {
		t.Errorf("%.300s\ngot  %.1000s\nwant %s", body, got, want)
	}
}

func TestAnAppIsItsResourcesWrittenOut(t *testing.T) {
	wantSameState(t, "apps: {o: }", `groups: {o_owner: , o_rw: , o_ro: }
users:
  o_app: {password: {generate: true}, member_of: o_rw}
  o_migrator: {password: {generate: true}, member_of: o_owner, settings: {role: o_owner}}
databases:
  o: {owner: o_owner, settings: {search_path: [o, public]}, schemas: {o: {owner: o_owner, owns_objects: true}}}
grants:
  o.rw: {to: o_rw, database: o, schemas: o, access: [write, execute], privileges: {database: temporary}}
  o.ro: {to: o_ro, database: o, schemas: o, access: read}
  o.closed: {to: public, database: o, schemas: "*", privileges: {database: [], routines: []}, future_schemas: true}
  o.public: {to: public, database: o, schemas: public, privileges: {schema: usage}}`)
}

func TestTheKeysOfAnAppReachItsResources(t *testing.T) {
	d := valid(t, `apps: {o: {schemas: ["a[1]", o, public], extensions: pg_trgm, password: false, comment: Orders, renamed_from: old}}`).Desired
	for name, role := range d.Roles {
		if role.RenamedFrom != "old"+name[1:] || *role.Comment != "Orders" || role.Login && !role.Password.None {
			t.Errorf("%s: %+v", name, role)
		}
	}
	schema := states.Schema{Owner: "o_owner", OwnsObjects: new(true), Comment: new("Orders")}
	renamed := schema
	renamed.RenamedFrom = "old"
	want := states.Database{Owner: "o_owner", Comment: new("Orders"), RenamedFrom: "old", Settings: states.Settings{"search_path": {"a[1]", "o", "public"}}}
	want.Schemas, want.Extensions = map[string]states.Schema{"a[1]": schema, "o": renamed, "public": schema}, map[string]states.Extension{"pg_trgm": {}}
	if diff := cmp.Diff(want, d.Databases["o"]); diff != "" {
		t.Error(diff)
	}
	if got := d.Grants["o.ro"].Schemas; !slices.Equal(got, []string{"a[[]1]", "o", "public"}) {
		t.Errorf("the grant's schemas are %q", got)
	}
	if kept := valid(t, "apps: {o: {schemas: [old, o], renamed_from: old}}").Desired.Databases["o"].Schemas["o"]; kept.RenamedFrom != "" {
		t.Errorf("a schema that the app keeps is renamed: %+v", kept)
	}
}

func TestASectionChangesOnlyTheKeysThatItSets(t *testing.T) {
	s := valid(t, `users:
  o_app: {password: {vault: secret/o}, connection_limit: 5, member_of: }
  o_migrator: {settings: {lock_timeout: 5s}, member_of: [o_owner, pg_monitor]}
apps: {o: {password: {generate: true, rotate_every: 30d}}}
groups: {o_rw: }
databases: {o: {schemas: {o: {owns_objects: false}, public: {ensure: absent}}}}
grants: {o.ro: {except: cards}}`)
	d := s.Desired
	if p := s.Passwords["o_app"]; p.Kind != pillar.SecretVault || p.Schedule.Every != 0 || s.Passwords["o_migrator"].Schedule.Every == 0 {
		t.Errorf("passwords: %+v", s.Passwords)
	}
	if app := d.Roles["o_app"]; *app.ConnectionLimit != 5 || len(app.MemberOf) != 1 || len(d.Roles["o_migrator"].Settings) != 2 {
		t.Errorf("roles: %+v", d.Roles)
	}
	if schema := d.Databases["o"].Schemas["o"]; schema.Owner != "o_owner" || *schema.OwnsObjects {
		t.Errorf("schema: %+v", schema)
	}
	if _, found := d.Grants["o.public"]; found || d.Grants["o.ro"].Access != states.Read || d.Grants["o.ro"].Except == nil {
		t.Errorf("grants: %+v", d.Grants)
	}
	if len(s.Warnings) > 0 {
		t.Error(s.Warnings)
	}
}

func TestAFaultOfAnAppGetsOneMessageAtItsLine(t *testing.T) {
	long := strings.Repeat("n", 55)
	for body, want := range map[string]string{
		"apps: [o]":                       "a.sls:2: pgpillar: apps: expected a map",
		"app: {o: }":                      `did you mean "apps"?`,
		"apps:\n  o: yes":                 `a.sls:3: app "o": expected a map`,
		"apps:\n  o:\n    schema: s":      `a.sls:4: app "o": unknown key "schema"; did you mean "schemas"?`,
		"apps: {o: {schemas: []}}":        `app "o": schemas: the list is empty`,
		`apps: {o: {schemas: "*"}}`:       "takes no globs",
		"apps: {o: {schemas: pg_x}}":      "reserved for a system schema",
		"apps: {o: {comment: [a]}}":       `app "o": comment: expected text`,
		"apps: {o: {password: }}":         `app "o": password: the password is empty`,
		"apps: {o: {password: {canary}}}": `app "o": password: unknown key`,
		"apps: {o: {password: {generate: true, vault: secret/o}}}": "cannot share one generated secret",

		"apps: {" + long + ": }": "shorten it to 54",
		"apps: {" + long[1:] + ": {password: {generate: true, overlap: true}}}": "shorten it to 52",
		`apps: {"": }`:        "the name is empty",
		"apps: {pg: }":        `app "pg": its roles would start with pg_`,
		"apps: {postgres: }":  `app "postgres": PostgreSQL has its own`,
		"apps: {template1: }": `app "template1": PostgreSQL has its own`,

		"apps: {o: {renamed_from: o}}":                       "the name that it has now",
		"apps: {o: {renamed_from: p}, p: }":                  `app "p" is still declared`,
		"apps: {o: {renamed_from: q}, p: {renamed_from: q}}": "also claims the old name",
		"apps: {o: {renamed_from: postgres}}":                `app "o": renamed_from: PostgreSQL has its own`,
		"apps: {o: {renamed_from: " + long + "}}":            "shorten it to 54",

		"apps: {o: }\ngroups: {o_app: }":                                         `a.sls:2: app "o": its user "o_app" is declared as a group at a.sls:3`,
		"apps: {o: }\nusers: {o_owner: }":                                        `a.sls:2: app "o": its group "o_owner" is declared as a user at a.sls:3`,
		"apps: {o: }\ngroups: {o_owner: {ensure: absent}}":                       `a.sls:2: app "o": its group "o_owner" is to be dropped`,
		"apps: {o: }\ndatabases: {o: {ensure: absent, deletion_policy: delete}}": `a.sls:2: app "o": its database "o" is to be dropped`,
		"apps: {o: }\ndatabases: {o: {schemas: {o: {ensure: absent}}}}":          `a.sls:2: app "o": its schema "o" is to be dropped`,
		"apps: {o: }\ngroups: [a]":                                               "a.sls:3: pgpillar: groups: expected a map",
		"apps: {o: }\nusers: {o_app: {password: }}":                              `a.sls:3: user "o_app": password: the password is empty`,
		"apps: {o: {bad: 1}}\nusers: {u: {member_of: o_ro}}":                     `unknown key "bad"`,
	} {
		wantOne(t, true, body, want)
	}
	if _, err := Cluster(merged(t, "apps: {o: }", "apps: []")); err == nil || !strings.Contains(err.Error(), "would erase") {
		t.Errorf("a file erased another's apps: %v", err)
	}
}

func TestAnAppWarnsOfWhatWeakensIt(t *testing.T) {
	wantOne(t, false, "apps: {o: {password: {vault: secret/o}}}", `"o_app" and "o_migrator" share this password`)
	wantOne(t, false, "apps: {o: }\nusers: {o_app: {member_of: pg_monitor}}", `a.sls:3: app "o": this replaces the groups of "o_app", so it is no longer in "o_rw"`)
	for _, body := range []string{
		"apps: {o: {password: {vault: secret/o}}}\nusers: {o_migrator: {password: false}}",
		"apps: {o: }\nusers: {o_app: {member_of: [pg_monitor, {o_rw: }]}, o_migrator: {ensure: absent}}",
		"apps: {o: }\nusers: {o_app: {member_of: pg_monitor}}\ngroups: {o_rw: {members: o_app}}",
	} {
		if warnings := valid(t, body).Warnings; len(warnings) > 0 {
			t.Errorf("%s\n%v", body, warnings)
		}
	}
}

func TestEveryFileOfAnAppAnswersForAllItsResources(t *testing.T) {
	state, err := Cluster(merged(t, "apps: {o: }", "apps: {o: {extensions: hstore}}", "users: {o_app: {connection_limit: 1}}"))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range state.Resources {
		if len(r.Sources) < 2 || r.Sources[0].File != "a.sls" || r.Sources[1].File != "b.sls" || !slices.Equal(r.Sources[0].Keys, r.Sources[1].Keys) {
			t.Errorf("%s: %+v", r.Address, r.Sources)
		}
		if r.Address.Name != "o_app" {
			continue
		}
		keys := []string{"member_of", "password"}
		if diff := cmp.Diff([]Source{{"a.sls", nil, keys}, {"b.sls", nil, keys}, {"c.sls", nil, []string{"connection_limit"}}}, r.Sources); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOnlyAppsOfOursAreTakenForMisplaced(t *testing.T) {
	for text, want := range map[string]int{
		"apps: {o: {schemas: [a]}}":                         1,
		"apps: {o: {password: false}, p: }":                 1,
		"apps: {o: {password: {generate: true}}}":           1,
		"pgpilar: {apps: {o: }}":                            1,
		"apps: {web: , api: }":                              0,
		"apps: {wiki: {password: x, extensions: [gd]}}":     0,
		"apps: {web: {port: 80, image: a, schemas: [xsd]}}": 0,
	} {
		root, err := pillar.ParseYAML("a.sls", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := Lint(root); len(got) != want {
			t.Errorf("%s: %v", text, got)
		}
	}
}
