package policy_test

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	plainFleet = `
-- fleet.yaml --
clusters: {prod: {env: prod}, dev: {env: dev}}
-- top.sls --
base: {'*': [app]}
`
	teamFleet = `
-- fleet.yaml --
clusters: {prod: {env: prod}, dev: {env: dev}}
teams:
  shop: {files: "shop/**", names: [shop, "shop_*"], vault: "secret/{cluster}/shop_*"}
  hr: {files: /hr/, names: [hr, "hr_*", "shop_staff"]}
-- top.sls --
base: {'*': [common, hr, shop]}
-- common.sls --
pgpillar: {groups: {auditors: }, databases: {shared: }}
-- hr/init.sls --
pgpillar: {groups: {hr_ro: }, users: {hr_app: }, databases: {hr: }}
-- shop/init.sls --
`
)

// tree reads a txtar archive, in which a later file replaces an earlier one and "-> PATH" is a link.
func tree(archive string) fstest.MapFS {
	files := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
		if target, isLink := strings.CutPrefix(string(file.Data), "-> "); isLink {
			files[file.Name] = &fstest.MapFile{Data: []byte(strings.TrimSpace(target)), Mode: fs.ModeSymlink}
		}
	}
	return files
}

func docket(t testing.TB, archive, cluster string) (release.ReviewInput, error) {
	t.Helper()
	revision, err := release.Open(git.Commit{Files: tree(archive)}, new(fleet.Cache))
	if err != nil {
		t.Fatal(err)
	}
	return revision.ReviewInput(t.Context(), cluster)
}

// judge takes a nil plan for the offline verdict.
func judge(t *testing.T, archive, cluster string, plan *states.Plan) []protocol.Finding {
	t.Helper()
	d, err := docket(t, archive, cluster)
	if err != nil {
		t.Fatal(err)
	}
	review, err := d.Evaluate(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return review.Findings
}

// deniers gives "POLICY ADDRESS" for each finding that blocks, without the prefix of the built-in rules.
func deniers(findings []protocol.Finding) string {
	var lines []string
	for _, f := range findings {
		if strings.Contains(f.Message, "the policy failed") {
			lines = append(lines, f.String())
		} else if f.Blocks() {
			lines = append(lines, strings.TrimSpace(strings.TrimPrefix(f.Policy, "builtin.")+" "+f.Address))
		}
	}
	return strings.Join(slices.Compact(lines), "; ")
}

func expect(t *testing.T, base, cluster string, cases map[string]string) {
	t.Helper()
	for files, want := range cases {
		if got := deniers(judge(t, base+files, cluster, nil)); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", files, got, want)
		}
	}
}

func TestTheRulesThatHoldOutsideDev(t *testing.T) {
	t.Parallel()
	const ownPath = "{vault: 'secret/{{ grains.id }}/a'}"
	cases := map[string]string{
		"users: {a: {password: '{{ grains.id }}-one'}}":                          "plain_password user.a",
		"users: {a: {password: " + ownPath + "}, b: {password: false}}":          "",
		"users: {a: {password: {generate: true}}, b: {password: {external: b}}}": "",

		"users: {a: {superuser: yes}, b: {replication: on}}":           "role_attributes user.a; role_attributes user.b",
		"groups: {a: {createrole: true}, b: {bypassrls: true}}":        "role_attributes group.a; role_attributes group.b",
		"users: {a: {superuser: no, createdb: yes, ensure: disabled}}": "",

		"users: {a: {member_of: pg_read_all_data}}":                                                      "role_memberships user.a",
		"{users: {a: {member_of: g}}, groups: {g: , h: {members: g, member_of: pg_write_server_files}}}": "role_memberships group.g; role_memberships group.h; role_memberships user.a",
		"{users: {a: }, groups: {pg_execute_server_program: {ensure: unmanaged, members: a}}}":           "role_memberships user.a",
		"{users: {a: {member_of: {g: {inherit: no}}}}, groups: {g: {superuser: yes}}}":                   "role_attributes group.g; role_memberships user.a",
		"groups: {g: {member_of: pg_read_all_data, members: pg_monitor}}":                                "role_memberships group.g; role_memberships group.pg_monitor",
		"{users: {a: {member_of: [g, pg_monitor]}}, groups: {g: }}":                                      "",

		"{databases: {d: }, grants: {g: {to: public, database: d, schemas: pg_catalog, objects: pg_authid, access: read}}}": "system_grants grant.g",
		"{databases: {d: }, grants: {g: {to: public, database: d, schemas: information_schema, access: read}}}":             "system_grants grant.g",
		"{databases: {d: }, grants: {g: {to: public, database: d, schemas: ['*', 'pg_*'], access: read}}}":                  "",

		"users: {a: {settings: {LOG_Statement: none}}}":                           "superuser_settings user.a",
		"{users: {a: {settings_in: {d: {pgaudit.log: none}}}}, databases: {d: }}": "superuser_settings user.a",
		"databases: {d: {settings: {session_preload_libraries: x}}}":              "superuser_settings database.d",
		"users: {a: {settings: {work_mem: 1MB, app.tenant: x}}}":                  "",

		"databases: {d: {extensions: {dblink: , pgcrypto: , pg_stat_statements: , pgaudit: }}}":                                         "extensions extension.d.dblink",
		"databases: {d: {extensions: {dblink: }}}\n-- policy/policy.yaml --\npolicies: {builtin.extensions: {params: {allow: dblink}}}": "",

		"{users: {a: {ensure: absent}}, databases: {d: {ensure: absent, deletion_policy: delete}}}": "drops database.d; drops user.a",
		"databases: {d: {schemas: {s: {ensure: absent}}, extensions: {dblink: {ensure: absent}}}}":  "drops extension.d.dblink; drops schema.d.s",
		"databases: {d: {deletion_policy: delete}}":                                                 "",
	}
	const app = plainFleet + "-- app.sls --\npgpillar:\n  "
	expect(t, app, "prod", cases)
	for files := range cases {
		cases[files] = ""
	}
	expect(t, app, "dev", cases)
}

func TestThePlanDecidesWhatOnlyTheServerKnows(t *testing.T) {
	t.Parallel()
	const archive = plainFleet + "-- app.sls --\npgpillar: {users: {a: {member_of: dba}, gone: {ensure: absent}}, groups: {dba: {ensure: unmanaged}}}"
	plan := func(gone states.Action, dba states.Reach) *states.Plan {
		return &states.Plan{Reaches: map[string]states.Reach{"dba": dba}, Changes: []states.Change{
			{Address: states.Address{Type: states.TypeGroup, Name: "dba"}, Action: states.NoOp},
			{Address: states.Address{Type: states.TypeUser, Name: "a"}, Action: states.Create},
			{Address: states.Address{Type: states.TypeUser, Name: "gone"}, Action: gone},
			{Address: states.Address{Type: states.TypeUser, Name: "left"}, Action: states.Retire},
		}}
	}
	for p, want := range map[*states.Plan]string{
		plan(states.NoOp, states.Reach{Roles: []string{"pg_monitor"}}):            "",
		plan(states.Delete, states.Reach{}):                                       "drops user.gone",
		plan(states.NoOp, states.Reach{Roles: []string{"x", "pg_read_all_data"}}): "role_memberships user.a",
		plan(states.NoOp, states.Reach{Attributes: []string{"SUPERUSER"}}):        "role_memberships user.a",
	} {
		if got := deniers(judge(t, archive, "prod", p)); got != want {
			t.Errorf("%+v\ngot  %s\nwant %s", *p, got, want)
		}
	}
}

func TestTeamsKeepToTheirOwn(t *testing.T) {
	t.Parallel()
	const (
		own      = "pgpillar:\n  groups: {shop_ro: }\n  databases: {shop: }\n  "
		app      = "pgpillar: {users: {shop_app: }}\n"
		intruder = "pgpillar: {users: {shop_app: {member_of: hr_ro}}}\n"
	)
	expect(t, strings.Replace(teamFleet, "prod: {env: prod}, ", "", 1), "dev", map[string]string{
		own + "users: {shop_app: {member_of: shop_ro, password: {vault: secret/dev/shop_app}}}":                                                   "",
		own + "grants: {reads: {to: [shop_ro, hr_app], database: shop, schemas: '*', access: read}}":                                              "",
		"pgpillar: {groups: {shop_ro: {members: hr_app}}, users: {shop_a: {password: {generate: true}}, shop_b: {password: {external: shop_b}}}}": "",

		"pgpillar: {users: {shop_app: {password: {generate: true, overlap: true}}}}": "",
		"pgpillar: {users: {shop_app: {password: {generate: true, overlap: true}}}}\n-- fleet.yaml --\nclusters: {dev: }\n" +
			"teams: {shop: {files: 'shop/**', names: [shop_app, shop_app_a]}, hr: {files: /hr/, names: [hr, 'hr_*']}}": "team_access user.shop_app_b; team_names user.shop_app_b",

		"pgpillar: {users: {mallory: , shop_staff: }}":             "team_names user.mallory; team_names user.shop_staff",
		"pgpillar: {databases: {other: {schemas: {shop: }}}}":      "team_names database.other",
		"pgpillar: {databases: {shared: {allow_connections: no}}}": "team_names database.shared",
		"pgpillar: {users: {hr_app: {ensure: absent}}}":            "team_conflicts user.hr_app; team_names user.hr_app",
		"pgpillar: {databases: {hr: {schemas: {shop: }}}}":         "team_conflicts database.hr; team_names database.hr; team_names schema.hr.shop",
		"pgpillar: {groups: {hr_ro: {members: auditors}}}":         "team_access group.hr_ro; team_conflicts group.hr_ro; team_names group.hr_ro",

		"pgpillar: {users: {shop_app: {password: {vault: secret/dev/hr_app}}}}":                  "team_vault user.shop_app",
		"pgpillar: {users: {shop_app: {password: {vault: secret/prod/shop_app}}}}":               "team_vault user.shop_app",
		"pgpillar: {users: {shop_app: {password: {generate: true, vault: secret/dev/shop_/x}}}}": "team_vault user.shop_app",
		"pgpillar: {users: {shop_app: {password: {external: 'hr_app:shop'}}}}":                   "team_vault user.shop_app",

		intruder: "team_access user.shop_app",
		"pgpillar: {users: {shop_app: {member_of: [auditors, pg_monitor]}}}":               "team_access user.shop_app",
		own + "grants: {shop_x: {to: shop_ro, database: hr, schemas: shop, access: read}}": "team_access grant.shop_x",
		"pgpillar: {databases: {shop_copy: {template: hr}}}":                               "team_access database.shop_copy",
		"pgpillar: {users: {shop_app: {ensure: absent, reassign_to: postgres}}}":           "team_access user.shop_app",

		// A database that is nobody's.
		"pgpillar: {databases: {shared: {schemas: {shop: }}}, grants: {g: {to: hr_app, database: shared, schemas: shop, access: write}}}": "",
		"pgpillar: {grants: {g: {to: hr_app, database: shared, schemas: 'shop_*', access: read}}}":                                        "team_access grant.g",
		"pgpillar: {grants: {g: {to: hr_app, database: shared, schemas: shop, privileges: {database: create}}}}":                          "team_access grant.g",
		"pgpillar: {grants: {g: {to: public, database: shared, schemas: shop, privileges: {database: []}}}}":                              "team_access grant.g",

		// Files that are nobody's may tune a team's resources, and open only what is nobody's.
		app + "-- common.sls --\npgpillar: {users: {shop_app: {connection_limit: 5}}, groups: {auditors: {members: shop_app}}}": "",
		app + "-- common.sls --\npgpillar: {users: {x: {member_of: hr_ro}, hr_app: {password: mine}}}":                          "team_access user.hr_app; team_access user.x",
		app + "-- common.sls --\npgpillar: {grants: {g: {to: shop_app, database: hr, schemas: '*', access: read}}}":             "team_access grant.g",

		// Templates, includes, links and top files.
		"include: [lib: {defaults: {n: shop_app}}]\n-- lib.sls --\npgpillar: {users: { {{ n }}: }}":                                 "",
		"include: [lib: {defaults: {n: mallory}}]\n-- lib.sls --\npgpillar: {users: { {{ n }}: }}":                                  "team_names user.mallory",
		"{% include 'part' %}\n-- part --\npgpillar: {groups: {auditors: {members: hr_app}}}":                                       "team_access group.auditors; team_names group.auditors",
		"{% from 'hr/m' import m %}{{ m() }}\n-- hr/m --\n{% macro m() %}" + intruder + "{% endmacro %}":                            "team_access user.shop_app; team_conflicts user.shop_app; team_names user.shop_app",
		"include: [hr.reader: {defaults: {n: auditors}}]\n-- hr/reader.sls --\npgpillar: {groups: {hr_ro: {members: {{ n }} }}}":    "team_access group.hr_ro; team_conflicts group.hr_ro; team_names group.hr_ro",
		"include: [.list: {key: 'pgpillar:groups:auditors'}]\n-- shop/list.sls --\nmembers: hr_app":                                 "team_access group.auditors; team_names group.auditors",
		"-> ../lib.sls\n-- lib.sls --\npgpillar: {users: {mallory: }}":                                                              "team_names user.mallory",
		"-- top.sls --\ninclude: [shop.top]\n-- shop/top.sls --\nbase: {'*': [lib]}\n-- lib.sls --\npgpillar: {users: {mallory: }}": "team_names user.mallory",
	})
}

func TestNoFileErasesWhatOthersDefine(t *testing.T) {
	t.Parallel()
	for _, sls := range []string{"pgpillar: []", "pgpillar: {users: []}"} {
		if _, err := docket(t, teamFleet+sls, "dev"); !strings.Contains(fmt.Sprint(err), "shop/init.sls:1: pgpillar") || !strings.Contains(fmt.Sprint(err), "erase") {
			t.Errorf("%s: %v", sls, err)
		}
	}
}

func TestTheRulesThatAreOffUntilConfigured(t *testing.T) {
	t.Parallel()
	day := func(days int) string { return time.Now().AddDate(0, 0, days).Format(time.DateOnly) }
	with := func(rule, params, state string) string {
		return fmt.Sprintf("pgpillar: %s\n-- policy/policy.yaml --\npolicies: {builtin.%s: {params: %s}}\n", state, rule, params)
	}
	const users = "{users: {shop_a: {comment: A}, shop_B: {comment: ' '}, shop_C: {ensure: unmanaged}}}"
	passwords := fmt.Sprintf("{users: {shop_a: {password: x, valid_until: %s}, shop_b: {password: x, valid_until: %s}, "+
		"shop_c: {password: x}, shop_d: {password: false}, shop_e: {password: x, valid_until: 9999-01-01}}}", day(80), day(100))
	expect(t, teamFleet, "dev", map[string]string{
		"pgpillar: " + users:                                             "",
		"pgpillar: " + passwords:                                         "",
		with("naming", "{patterns: {user: '[a-z_]+'}}", users):           "naming user.shop_B",
		with("naming", "{patterns: {user: '[a-zB_]+'}}", users):          "",
		with("quotas", "{team: {user: 1}}", users):                       "quotas",
		with("quotas", "{cluster: {database: 1}}", users):                "quotas",
		with("quotas", "{team: {user: 2}, cluster: {user: 3}}", users):   "",
		with("comments", "{types: USER}", users):                         "comments user.hr_app; comments user.shop_B",
		with("comments", "{types: schema}", users):                       "",
		with("password_lifetime", "{days: 90}", passwords):               "password_lifetime user.shop_b; password_lifetime user.shop_c; password_lifetime user.shop_e",
		with("password_lifetime", "{days: 90}", "{users: {shop_a: {}}}"): "",

		with("password_lifetime", "{days: 90}", "{users: {shop_a: {password: {generate: true, rotate_every: 90d, overlap: true}}}}"): "",
		with("password_lifetime", "{days: 90}", "{users: {shop_a: {password: {generate: true, rotate_every: 91d, overlap: true}}}}"): "password_lifetime user.shop_a",
	})
}

// The lists are fixed, so that check needs no server. This holds them to the server's own.
func TestTheListsOfSettingsAndExtensionsAreTheServers(t *testing.T) {
	t.Parallel()
	server := testbed.StartPostgres(t)
	settings := strings.Fields(server.SQL("postgres", "SELECT name FROM pg_settings WHERE context LIKE 'superuser%'"))
	untrusted := strings.Fields(server.SQL("postgres", `SELECT name FROM pg_available_extension_versions v JOIN pg_available_extensions USING (name)
		WHERE version = default_version AND superuser AND NOT trusted AND name NOT IN ('pg_stat_statements', 'pgaudit')`))
	archive := fmt.Sprintf(plainFleet+"-- app.sls --\npgpillar: {databases: {d: {settings: {%s: x}, extensions: {%s: }}}}",
		strings.Join(settings, ": x, "), strings.Join(untrusted, ": , "))
	missed := map[string]bool{}
	for _, name := range slices.Concat(settings, untrusted) {
		missed[name] = true
	}
	for _, f := range judge(t, archive, "prod", nil) {
		_, setting, _ := strings.Cut(f.Message, "may set ")
		delete(missed, setting)
		delete(missed, strings.TrimPrefix(f.Address, "extension.d."))
	}
	if len(missed) > 0 || len(settings) < 30 || len(untrusted) < 10 {
		t.Errorf("of %d settings and %d extensions, these pass: %v", len(settings), len(untrusted), slices.Sorted(maps.Keys(missed)))
	}
}
