package compile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

const verifier = "SCRAM-SHA-256$4096:c2FsdA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

// compiled takes what stands under the pgpillar key, which is on line 1.
func compiled(t *testing.T, body string) (*State, error) {
	t.Helper()
	root, err := pillar.ParseYAML("a.sls", []byte("pgpillar:\n  "+strings.ReplaceAll(body, "\n", "\n  ")))
	if err != nil {
		t.Fatal(err)
	}
	return Cluster(root)
}

func valid(t *testing.T, body string) *State {
	t.Helper()
	state, err := compiled(t, body)
	if err != nil {
		t.Fatalf("%s\n%v", body, err)
	}
	wantInSchema(t, body)
	return state
}

func TestEveryKeyReachesTheDesiredState(t *testing.T) {
	got := valid(t, `users:
  app:
    password: {vault: secret/app}
    superuser: false
    createdb: true
    createrole: true
    replication: true
    bypassrls: true
    inherit: false
    connection_limit: 0
    valid_until: 2030-01-01
    comment: API
    settings: {statement_timeout: 0, search_path: [$user, A b]}
    settings_in: {shop: {work_mem: 64MB}}
    member_of: [pg_monitor, {ro: {admin: true, inherit: false, set: true}}]
  off: {ensure: disabled, password: false}
  gone: {ensure: absent, reassign_to: postgres, member_of: long_gone, password: x}
groups:
  ro: {members: {off: {expires: 2030-01-01T18:00:00+02:00}}, exclusive: true}
databases:
  old: {ensure: absent, deletion_policy: delete, owner: gone, schemas: {s: {}}}
  shop:
    owner: replicator
    comment: ""
    tablespace: fast
    template: template1
    encoding: UTF8
    locale: C
    lc_collate: C
    lc_ctype: C
    locale_provider: ICU
    icu_locale: en
    connection_limit: -1
    allow_connections: true
    settings: {jit: off}
    schemas: {sales: {owner: pg_database_owner, comment: Sales}, tmp: {ensure: absent}}
    extensions: {hstore: {schema: sales, version: 1.10}}
grants:
  all: {to: ro, database: shop, schemas: "s*", access: write, creators: app, grant_option: true, expires: 2031-01-01}
  some: {to: app, database: shop, schemas: sales, objects: "t*", except: tx, columns: a, privileges: {tables: all}}
  closed: {to: public, database: shop, privileges: {database: []}}`)
	yes, no := new(true), new(false)
	want := states.Desired{
		Roles: map[string]states.Role{
			"app": {
				Login: true, Password: &states.Password{}, Superuser: no, CreateDB: yes, CreateRole: yes, Replication: yes, BypassRLS: yes, Inherit: no,
				ConnectionLimit: new(0), ValidUntil: new(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), Comment: new("API"),
				Settings:   states.Settings{"statement_timeout": {"0"}, "search_path": {"$user", "A b"}},
				SettingsIn: map[string]states.Settings{"shop": {"work_mem": {"64MB"}}},
				MemberOf:   map[string]states.Membership{"pg_monitor": {}, "ro": {Admin: true, Inherit: no, Set: yes}},
			},
			"off":  {Login: true, Ensure: states.Disabled, Password: &states.Password{None: true}},
			"gone": {Login: true, Ensure: states.Absent, ReassignTo: "postgres"},
			"ro":   {Exclusive: true, Members: map[string]states.Membership{"off": {Expires: time.Date(2030, 1, 1, 16, 0, 0, 0, time.UTC)}}},
		},
		Databases: map[string]states.Database{
			"old": {Ensure: states.Absent, Deletable: true},
			"shop": {
				Owner: "replicator", Comment: new(""), Tablespace: "fast", Template: "template1", Encoding: "UTF8", Locale: "C", LCCollate: "C", LCCtype: "C",
				LocaleProvider: "icu", ICULocale: "en", ConnectionLimit: new(-1), AllowConnections: yes, Settings: states.Settings{"jit": {"off"}},
				DatabaseObjects: states.DatabaseObjects{
					Schemas:    map[string]states.Schema{"sales": {Owner: "pg_database_owner", Comment: new("Sales")}, "tmp": {Ensure: states.Absent}},
					Extensions: map[string]states.Extension{"hstore": {Schema: "sales", Version: "1.10"}},
				},
			},
		},
		Grants: map[string]states.Grant{
			"all": {To: []string{"ro"}, Database: "shop", Schemas: []string{"s*"}, Access: states.Write, Creators: []string{"app"}, GrantOption: true,
				Expires: time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC)},
			"some": {To: []string{"app"}, Database: "shop", Schemas: []string{"sales"}, Objects: []string{"t*"}, Except: []string{"tx"}, Columns: []string{"a"},
				Privileges: map[states.Class][]states.Privilege{states.ClassTables: {states.All}}},
			"closed": {To: []string{"public"}, Database: "shop", Privileges: map[states.Class][]states.Privilege{states.ClassDatabase: {}}},
		},
	}
	if diff := cmp.Diff(want, got.Desired); diff != "" || len(got.Passwords) != 1 || len(got.Resources) != 12 || len(got.Warnings) > 0 {
		t.Errorf("%s\npasswords %v, %d resources, warnings %v", diff, got.Passwords, len(got.Resources), got.Warnings)
	}
}

func TestSpellingsOfOneThingGiveOneState(t *testing.T) {
	const grant = "groups: {r: }\ndatabases: {d: }\ngrants: {g: {database: d, %s}}"
	for template, spellings := range map[string][]string{
		"users: {u: {createdb: %s}}":         {"true", "Yes", "ON", `"true"`, `'yes'`, "tRuE"},
		"users: {u: {connection_limit: %s}}": {"10", `"10"`, "010", "+10"},
		"users: {u: %s}":                     {"{}", "", "~", "[]", "{ensure: Present}", "{member_of: , settings: }", "{valid_until: Infinity}"},
		"groups: {007: , no: {member_of: %s}}": {
			"007", `["007"]`, "[007, 007]", "{007: }", "[{007: {admin: no}}]",
		},
		"users: {u: {settings: {search_path: %s}}}": {"[public]", "public"},
		"users: {u: {valid_until: %s}}": {
			"2030-01-31", `"2030-1-31"`, "2030/01/31", "2030-01-31 00:00", "2030-01-31t00:00:00z", "2030-01-31 00:00:00 UTC", "2030-01-31 02:00:00+02",
			"2030-01-30T18:30:00.0000001-0530", "2030-01-31 1:00 +01:00", "31 Jan 2030", `"January 31, 2030"`, "2030-01-31 GMT",
		},
		fmt.Sprintf(grant, "to: r, privileges: {database: %s}"):  {"[connect, temporary]", "[TEMP, Connect, temp]"},
		fmt.Sprintf(grant, "to: r, privileges: {database: %s} "): {"all", "[ALL PRIVILEGES]", "[connect, all]"},
		fmt.Sprintf(grant, "to: %s, privileges: {database: []}"): {"public", "[PUBLIC]"},
	} {
		want := valid(t, fmt.Sprintf(template, spellings[0]))
		for _, spelling := range spellings[1:] {
			got := valid(t, fmt.Sprintf(template, spelling))
			if diff := cmp.Diff(want.Desired, got.Desired) + cmp.Diff(views(want), views(got)); diff != "" {
				t.Errorf(template+": %s", spelling, diff)
			}
		}
	}
}

func views(state *State) map[string]string {
	all := map[string]string{}
	for _, resource := range state.Resources {
		all[resource.Address.String()] = string(resource.After)
	}
	return all
}

func TestPoliciesSeeKeysAndNoPassword(t *testing.T) {
	state := valid(t, `users:
  plain: {password: 0123, settings: {Work_Mem: 1MB, search_path: s}, member_of: {ro: {admin: yes}, pg_monitor: }}
  hashed: {password: " `+verifier+`\n"}
  kept: {password: {vault: secret/a, key: k}}
  outer: {password: {external: "a:b"}}
  made: {password: {generate: yes}}
  bare: {password: false}
groups: {ro: }
databases: {d: {deletion_policy: delete, schemas: {s: {owner: ro}}}}
grants: {g: {to: ro, database: d, privileges: {database: CONNECT}}}`)
	want := map[string]string{
		"user.plain":  `{"password":{"kind":"plain"},"settings":{"search_path":"s","work_mem":"1MB"},"member_of":["pg_monitor","ro"],"member_of_options":{"ro":{"admin":true}}}`,
		"user.hashed": `{"password":{"kind":"verifier"}}`,
		"user.kept":   `{"password":{"kind":"vault","vault":"secret/a","key":"k"}}`,
		"user.outer":  `{"password":{"kind":"external","external":"a:b"}}`,
		"user.made":   `{"password":{"kind":"generate"}}`,
		"user.bare":   `{"password":{"kind":"none"}}`,
		"group.ro":    `{}`,
		"database.d":  `{"deletion_policy":"delete"}`,
		"schema.d.s":  `{"owner":"ro"}`,
		"grant.g":     `{"to":["ro"],"database":"d","privileges":{"database":["connect"]}}`,
	}
	if diff := cmp.Diff(want, views(state)); diff != "" {
		t.Error(diff)
	}
	if plain := state.Passwords["plain"]; plain.Text.Reveal() != "0123" || plain.Position.String() != "a.sls:3" || state.Passwords["hashed"].Text.Reveal() != verifier {
		t.Errorf("passwords = %v", state.Passwords)
	}
	if encoded, err := json.Marshal(state); err != nil || strings.Contains(string(encoded), "0123") || strings.Contains(string(encoded), "SCRAM") {
		t.Errorf("%s %v", encoded, err)
	}
}

func TestSourcesNameEachFileAndItsKeys(t *testing.T) {
	files := fstest.MapFS{
		"top.sls": {Data: []byte("base: {'*': [a, b, c]}")},
		"a.sls":   {Data: []byte("pgpillar: {users: {u: {createdb: true, comment: a}}}")},
		"b.sls":   {Data: []byte("pgpillar: {users: {u: {comment: b}}}")},
		"c.sls":   {Data: []byte("pgpillar: {users: {u: }}\npg_pillar: {}")},
	}
	rendered, err := pillar.NewTree(files, pillar.Options{}).Render(t.Context(), pillar.Cluster{Name: "c"})
	if err != nil {
		t.Fatal(err)
	}
	state, err := Cluster(rendered.Root)
	if err != nil {
		t.Fatal(err)
	}
	want := []Source{{"a.sls", nil, []string{"comment", "createdb"}}, {"b.sls", nil, []string{"comment"}}, {"c.sls", nil, []string{}}}
	if diff := cmp.Diff(want, state.Resources[0].Sources); diff != "" {
		t.Error(diff)
	}
	if got := fmt.Sprint(state.Warnings); got != `[c.sls:2: pg_pillar: this key is not read; did you mean "pgpillar"?]` {
		t.Error(got)
	}
}

func TestADeclaredRoleWinsOverTheKeywordPublic(t *testing.T) {
	state := valid(t, "grants: {g: {to: Public, database: d, privileges: {database: create}}}\ngroups: {Public: }\ndatabases: {d: }")
	if to := state.Desired.Grants["g"].To; to[0] != "Public" || !strings.Contains(fmt.Sprint(state.Warnings), "would otherwise mean everyone") {
		t.Error(to, state.Warnings)
	}
}

func TestNoPillarIsAnEmptyState(t *testing.T) {
	if state, err := Cluster(nil); err != nil || len(state.Resources) > 0 || len(valid(t, "users:").Resources) > 0 {
		t.Error(state, err)
	}
}
