package states

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type planCase struct {
	catalog []fixture
	// before is the desired state of an earlier apply, which the ledger remembers.
	before, desired string
	options         Options

	// sql and problems are all that the plan has. It must have warning among others.
	sql, problems  []string
	warning, brake string
	// takeovers and held are checked if they are set.
	takeovers []Takeover
	held      []Address
}

func (c planCase) plan(t *testing.T) Plan {
	t.Helper()
	snapshot, options := snapshotOf(c.catalog...), c.options
	options.Now, options.System = minute(10), "test"
	if options.BrakeLimit == 0 {
		options.BrakeLimit = 10
	}
	if c.before != "" {
		earlier, err := Prepare(parse(t, c.before), snapshot, Options{Now: minute(0), System: options.System})
		if err != nil {
			t.Fatal(err)
		}
		options.Memory = earlier.Memory
	}
	script, err := Prepare(parse(t, c.desired), snapshot, options)
	if err != nil {
		t.Fatal(err)
	}
	return script.Plan
}

func (c planCase) run(t *testing.T) {
	plan := c.plan(t)
	var sql, problems []string
	for _, step := range plan.Steps {
		sql = append(sql, step.SQL)
	}
	for _, problem := range plan.Problems {
		problems = append(problems, problem.Address.String()+": "+problem.Message)
	}
	if diff := cmp.Diff(c.sql, sql); diff != "" {
		t.Errorf("statements (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(c.problems, problems); diff != "" {
		t.Errorf("problems (-want +got):\n%s", diff)
	}
	if c.warning != "" && !slices.Contains(plan.Warnings, c.warning) {
		t.Errorf("the warnings are %q, want %q", plan.Warnings, c.warning)
	}
	if plan.Brake != c.brake {
		t.Errorf("the brake says %q, want %q", plan.Brake, c.brake)
	}
	if c.takeovers != nil && !slices.Equal(plan.Takeovers, c.takeovers) {
		t.Errorf("the takeovers are %v, want %v", plan.Takeovers, c.takeovers)
	}
	if c.held != nil && !slices.Equal(plan.Held, c.held) {
		t.Errorf("held are %v, want %v", plan.Held, c.held)
	}
}

func runPlans(t *testing.T, cases map[string]planCase) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, cases[name].run)
	}
}

func byLine(text string) []string {
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "\t", "")), "\n")
}

const endAppsSessions = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'`

func TestPlansForRoles(t *testing.T) {
	app := Address{Type: TypeUser, Name: "app"}
	runPlans(t, map[string]planCase{
		"nothing differs": {catalog: []fixture{hasUser("app")}, desired: "roles: {app: {login: true}}"},
		"create": {
			desired: "roles: {app: {login: true, connection_limit: 5, comment: Shop, settings: {work_mem: [8MB]}}}",
			sql: byLine(`CREATE ROLE "app" LOGIN CONNECTION LIMIT 5
				COMMENT ON ROLE "app" IS 'Shop'
				ALTER ROLE "app" SET "work_mem" = '8MB'`),
		},
		"what is not declared is taken away": {
			catalog: []fixture{hasRole(roleRow{Name: "app", Login: true, CreateDB: true}), hasSetting("app", "work_mem", "1GB")},
			desired: "roles: {app: {login: true}}",
			sql: byLine(`ALTER ROLE "app" NOCREATEDB
				ALTER ROLE "app" RESET "work_mem"`),
			takeovers: []Takeover{{Address: app, What: "CREATEDB"}, {Address: app, What: "its setting work_mem"}},
		},
		"an unmanaged role only gains": {
			catalog: []fixture{hasRole(roleRow{Name: "app", Login: true, CreateDB: true})},
			desired: "roles: {app: {ensure: unmanaged, replication: true}}",
			sql:     byLine(`ALTER ROLE "app" REPLICATION`),
		},
		"an unmanaged role is not created": {
			desired:  "roles: {ops: {ensure: unmanaged}}",
			problems: byLine("group.ops: it is unmanaged and does not exist; create it, or remove ensure: unmanaged"),
		},
		"an unresolved password is not applied": {
			catalog: []fixture{hasUser("app")}, desired: "roles: {app: {login: true, password: {}}}",
			problems: byLine("user.app: its password was not resolved, and is left as it is"),
		},
		"a dry run masks the password": {
			catalog: []fixture{hasUser("app")}, desired: "roles: {app: {login: true, password: {}}}", options: Options{DryRun: true},
			sql: byLine(`ALTER ROLE "app" PASSWORD '********'`),
		},
		"disable": {
			catalog: []fixture{hasUser("app")}, desired: "roles: {app: {login: true, ensure: disabled}}",
			sql: []string{`ALTER ROLE "app" NOLOGIN`, endAppsSessions},
		},
		"a user that leaves the pillar is retired, not dropped": {
			catalog: []fixture{hasUser("app"), hasGroup("readers"), hasMember("readers", "app")},
			before:  "roles: {readers: {}, app: {login: true, member_of: {readers: {}}}}", desired: "roles: {readers: {}}",
			sql: []string{`ALTER ROLE "app" NOLOGIN`, endAppsSessions, `REVOKE "readers" FROM "app" GRANTED BY "postgres"`},
		},
		"a role that was never declared is left alone": {
			catalog: []fixture{hasUser("app")}, desired: "{}",
			warning: "roles that the pillar does not declare are left alone: app",
		},
		"drop": {
			catalog: []fixture{hasUser("app")}, desired: "roles: {app: {login: true, ensure: absent}}",
			options: Options{Destroy: []Object{{Address: app, OID: firstUserOID}}},
			sql:     []string{`ALTER ROLE "app" NOLOGIN`, endAppsSessions, `DROP ROLE "app"`},
		},
		"another role of the same name is not dropped": {
			catalog: []fixture{hasUser("app")}, desired: "roles: {app: {login: true, ensure: absent}}",
			options:  Options{Destroy: []Object{{Address: app, OID: 1}}},
			problems: byLine("user.app: not dropped, because the release does not name this object (OID 16384); plan and apply again"),
		},
		"an owner is not dropped without reassign_to": {
			catalog: []fixture{hasGroup("old"), ownsTable("old")}, options: Options{DryRun: true},
			desired:  "{roles: {old: {ensure: absent}}, databases: {shop: {}}}",
			problems: byLine("group.old: it owns objects in shop; name their new owner with reassign_to"),
		},
		"objects are reassigned before the drop": {
			catalog: []fixture{hasGroup("old"), ownsTable("old")}, options: Options{DryRun: true},
			desired: "{roles: {old: {ensure: absent, reassign_to: postgres}}, databases: {shop: {}}}",
			sql: byLine(`REASSIGN OWNED BY "old" TO "postgres"
				DROP OWNED BY "old"
				DROP ROLE "old"`),
		},
		"the administrator lacks a right": {
			catalog: []fixture{hasUser("admin"), withServer(func(s *serverRow) { s.Admin = "admin" })}, desired: "roles: {readers: {}}",
			problems: byLine(`group.readers: the administrator "admin" lacks CREATEROLE`),
		},
	})
}

func TestPlansForMemberships(t *testing.T) {
	roles := []fixture{hasUser("app"), hasGroup("old"), hasGroup("new"), hasMember("old", "app")}
	const leaveOld = `REVOKE "old" FROM "app" GRANTED BY "postgres"`
	runPlans(t, map[string]planCase{
		"joining comes before leaving": {
			catalog: roles, desired: "roles: {old: {}, new: {}, app: {login: true, member_of: {new: {}}}}",
			sql: []string{`GRANT "new" TO "app"`, leaveOld},
		},
		"an option is added": {
			catalog: roles, desired: "roles: {old: {}, app: {login: true, member_of: {old: {admin: true}}}}",
			sql: byLine(`GRANT "old" TO "app" WITH ADMIN TRUE, INHERIT TRUE, SET TRUE`),
		},
		"a group keeps undeclared members":  {catalog: roles, desired: "roles: {old: {}}"},
		"an exclusive group keeps no other": {catalog: roles, desired: "roles: {old: {exclusive: true}}", sql: []string{leaveOld}},
		"an old server lacks the options": {
			catalog:  []fixture{hasUser("app"), hasGroup("new"), withServer(func(s *serverRow) { s.Version = pg15 })},
			desired:  "roles: {new: {}, app: {login: true, member_of: {new: {set: false}}}}",
			problems: byLine(`user.app: the membership of "app" in "new": the options inherit and set need PostgreSQL 16`),
		},
		"a lease adds, and an expired one removes": {
			catalog: roles, desired: "roles: {old: {}, new: {}, app: {ensure: unmanaged}}",
			options: Options{Orders: Orders{Leases: []Lease{{User: "app", Role: "new", Expires: minute(20)}, {User: "app", Role: "old", Expires: minute(5)}}}},
			sql:     []string{`GRANT "new" TO "app"`, leaveOld},
		},
	})
}

func TestPlansForDatabasesAndTheirObjects(t *testing.T) {
	hstore := hasRows(extensionRow{OID: 20000, Name: "hstore", Version: "1.7", Schema: "sales", Owner: "postgres"})
	runPlans(t, map[string]planCase{
		"a new database is closed to PUBLIC": {
			desired: "{roles: {owner: {}}, databases: {crm: {owner: owner, schemas: {people: {owner: owner}}}}}",
			sql: byLine(`CREATE ROLE "owner"
				CREATE DATABASE "crm" OWNER "owner" TEMPLATE "template0"
				REVOKE CONNECT ON DATABASE "crm" FROM PUBLIC
				CREATE SCHEMA "people" AUTHORIZATION "owner"`),
		},
		"alter": {
			catalog: []fixture{hasGroup("owner"), hasSchema("sales")},
			desired: "{roles: {owner: {}}, databases: {shop: {connection_limit: 9, schemas: {sales: {owner: owner, comment: Sales}}}}}",
			sql: byLine(`ALTER SCHEMA "sales" OWNER TO "owner"
				COMMENT ON SCHEMA "sales" IS 'Sales'
				ALTER DATABASE "shop" CONNECTION LIMIT 9`),
		},
		"an encoding cannot change": {
			desired:  "databases: {shop: {encoding: LATIN1}}",
			problems: byLine(`database.shop: its encoding is "UTF8" and the pillar says "LATIN1"; PostgreSQL sets that only when it creates a database`),
		},
		"drop a database": {
			desired: "databases: {shop: {ensure: absent, deletable: true}}", options: Options{DryRun: true},
			sql: byLine(`DROP DATABASE "shop"`),
		},
		"a schema that leaves the pillar is kept": {
			catalog: []fixture{hasSchema("sales")}, before: "databases: {shop: {schemas: {sales: {}}}}", desired: "databases: {shop: {}}",
			warning: "schema.shop.sales: left the pillar, and is kept",
		},
		"a schema with a table is not dropped": {
			catalog: []fixture{hasSchema("sales"), hasTable("sales", "orders")}, options: Options{DryRun: true},
			desired:  "databases: {shop: {schemas: {sales: {ensure: absent}}}}",
			problems: byLine(`schema.shop.sales: it still holds objects, such as "orders", and nothing is dropped by cascade`),
		},
		"an extension is dropped before its schema": {
			catalog: []fixture{hasSchema("sales"), hstore}, options: Options{DryRun: true},
			desired: "databases: {shop: {schemas: {sales: {ensure: absent}}, extensions: {hstore: {ensure: absent}}}}",
			sql: byLine(`DROP EXTENSION "hstore" RESTRICT
				DROP SCHEMA "sales" RESTRICT`),
		},
		"an extension follows its schema and what it requires": {
			catalog: []fixture{hasPackages(packageRow{Name: "a", Default: true, Requires: []string{"b"}}, packageRow{Name: "b", Default: true})},
			desired: "databases: {shop: {schemas: {geo: {}}, extensions: {a: {schema: geo}, b: {schema: geo}}}}",
			sql: byLine(`CREATE SCHEMA "geo" AUTHORIZATION "postgres"
				CREATE EXTENSION "b" SCHEMA "geo"
				CREATE EXTENSION "a" SCHEMA "geo"`),
		},
		"an extension is updated": {
			catalog: []fixture{hstore, hasPackages(packageRow{Name: "hstore", Version: "1.8", UpdatesFrom: []string{"1.7"}})},
			desired: "databases: {shop: {extensions: {hstore: {version: '1.8'}}}}",
			sql:     byLine(`ALTER EXTENSION "hstore" UPDATE TO '1.8'`),
		},
		"a missing package does not stop the rest": {
			desired:  "databases: {shop: {schemas: {geo: {}}, extensions: {postgis: {}}}}",
			sql:      byLine(`CREATE SCHEMA "geo" AUTHORIZATION "postgres"`),
			problems: byLine("extension.shop.postgis: the server does not have this extension; install its package on every node"),
		},
	})
}

// withGrant declares the role app, the database shop and, unless keys is empty, a grant to app in schema sales.
func withGrant(role, keys string) string {
	if keys != "" {
		keys = "g: {to: [app], database: shop, schemas: [sales], " + keys + "}"
	}
	return "{roles: {app: {" + role + "}}, databases: {shop: {}}, grants: {" + keys + "}}"
}

func TestPlansForGrants(t *testing.T) {
	closed := []fixture{hasGroup("app"), hasSchema("sales"), hasTable("sales", "cards"), hasTable("sales", "orders")}
	open := []fixture{hasGroup("app"), hasSchema("sales"), hasTable("sales", "cards", "app=SELECT"), hasTable("sales", "orders", "app=SELECT")}
	const selectOrders = "objects: [orders], privileges: {tables: [SELECT]}"
	runPlans(t, map[string]planCase{
		"read covers present and future tables": {
			catalog: closed, desired: withGrant("", "access: read"),
			sql: byLine(`GRANT CONNECT ON DATABASE "shop" TO "app"
				ALTER DEFAULT PRIVILEGES FOR ROLE "postgres" IN SCHEMA "sales" GRANT SELECT ON SEQUENCES TO "app"
				ALTER DEFAULT PRIVILEGES FOR ROLE "postgres" IN SCHEMA "sales" GRANT SELECT ON TABLES TO "app"
				GRANT SELECT ON TABLE "sales"."cards", "sales"."orders" TO "app"
				GRANT USAGE ON SCHEMA "sales" TO "app"`),
		},
		"a grant reaches no other schema": {
			catalog: append(slices.Clone(closed), hasSchema("archive", "app=USAGE"), hasTable("archive", "orders")), desired: withGrant("", selectOrders),
			sql: byLine(`GRANT SELECT ON TABLE "sales"."orders" TO "app"
				REVOKE USAGE ON SCHEMA "archive" FROM "app"`),
		},
		"except leaves a table out": {
			catalog: closed, desired: withGrant("", "except: [cards], privileges: {tables: [SELECT]}"),
			sql: byLine(`GRANT SELECT ON TABLE "sales"."orders" TO "app"`),
		},
		"a misspelt except gives nothing": {
			catalog: closed, desired: withGrant("", "except: [crds], privileges: {tables: [SELECT]}"),
			problems: byLine("grant.g: \"crds\" in `except` matches nothing, so the grant gives nothing new; did you mean \"cards\"? If the object no longer exists, remove the name"),
		},
		"a declared role loses what no grant gives": {
			catalog: open, desired: withGrant("", selectOrders),
			sql: byLine(`REVOKE SELECT ON TABLE "sales"."cards" FROM "app"`),
		},
		"an unmanaged role loses only what a deleted grant gave": {
			catalog: open, before: withGrant("ensure: unmanaged", selectOrders), desired: withGrant("ensure: unmanaged", ""),
			sql: byLine(`REVOKE SELECT ON TABLE "sales"."orders" FROM "app"`),
		},
		"additive mode revokes only what has expired": {
			catalog: open, desired: withGrant("", selectOrders+", expires: '2030-01-01T00:05:00Z'"), options: Options{Mode: Additive},
			sql:     byLine(`REVOKE SELECT ON TABLE "sales"."orders" FROM "app"`),
			warning: `group.app: additive mode does not revoke the undeclared privileges in database "shop"`,
		},
	})
}

func TestModesAndOrdersLimitAPlan(t *testing.T) {
	app := Address{Type: TypeUser, Name: "app"}
	drifted := []fixture{hasRole(roleRow{Name: "app", Login: true, CreateDB: true})}
	hold, locks := []Hold{{Address: app, Until: minute(20)}}, []Lock{{User: "app"}}
	shutOut := []string{`ALTER ROLE "app" NOLOGIN`, endAppsSessions}
	runPlans(t, map[string]planCase{
		"additive mode adds and takes nothing": {
			catalog: drifted, desired: "roles: {app: {login: true, replication: true}}", options: Options{Mode: Additive},
			sql: byLine(`ALTER ROLE "app" REPLICATION`), warning: "user.app: additive mode does not set NOCREATEDB",
		},
		"additive mode retires nobody": {
			catalog: drifted, before: "roles: {app: {login: true}}", desired: "databases: {shop: {}}", options: Options{Mode: Additive},
			warning: "user.app: additive mode does not retire it",
		},
		"a hold leaves one resource as it is": {
			catalog: drifted, desired: "roles: {app: {login: true}, readers: {}}", options: Options{Orders: Orders{Holds: hold}},
			sql: byLine(`CREATE ROLE "readers"`), held: []Address{app},
		},
		"a hold ends": {
			catalog: drifted, desired: "roles: {app: {login: true}}", options: Options{Orders: Orders{Holds: []Hold{{Address: app, Until: minute(5)}}}},
			sql: byLine(`ALTER ROLE "app" NOCREATEDB`), held: []Address{},
		},
		"a hold does not delay a lock": {
			catalog: drifted, desired: "roles: {app: {login: true}}", options: Options{Orders: Orders{Holds: hold, Locks: locks}}, sql: shutOut,
		},
		"a revoke-only plan has the lock and nothing else": {
			catalog: drifted, desired: "roles: {app: {login: true}, readers: {}}", options: Options{RevokeOnly: true, Orders: Orders{Locks: locks}}, sql: shutOut,
		},
		"what depends on a failure is left out": {
			desired: "roles: {readers: {}, app: {login: true, member_of: {readers: {}}}}", options: Options{Failed: map[Address]bool{app: true}},
			sql: byLine(`CREATE ROLE "readers"`),
		},
	})
}

func TestTheBrakeCountsChangesOfThePillar(t *testing.T) {
	groups := []fixture{hasGroup("a"), hasGroup("b"), hasGroup("c")}
	const all = "roles: {a: {}, b: {}, c: {}}"
	runPlans(t, map[string]planCase{
		"an empty pillar": {catalog: groups, before: all, desired: "{}", brake: "the desired state became empty"},
		"at the limit":    {catalog: groups, before: all, desired: "roles: {a: {}}", options: Options{BrakeLimit: 2}},
		"over the limit": {
			catalog: groups, before: all, desired: "roles: {a: {}}", options: Options{BrakeLimit: 1},
			brake: "it retires, disables or removes 2 roles and grants, and the limit is 1: group.b, group.c",
		},
		"members count too": {
			catalog: append(slices.Clone(groups), hasMember("b", "c")), before: "roles: {a: {}, b: {}}", desired: "roles: {a: {}}", options: Options{BrakeLimit: 1},
			sql:   byLine(`REVOKE "b" FROM "c" GRANTED BY "postgres"`),
			brake: "it takes access from 2 roles, and the limit is 1: group.b, group.c",
		},
		"a repair of drift does not count": {
			catalog: append(slices.Clone(groups), hasMember("a", "b"), hasMember("a", "c")), before: all, desired: all, options: Options{BrakeLimit: 1},
			sql: byLine(`REVOKE "a" FROM "b" GRANTED BY "postgres"
				REVOKE "a" FROM "c" GRANTED BY "postgres"`),
		},
	})
}

func TestADescriptionDeclaresWhatTheCatalogHas(t *testing.T) {
	description, err := Describe(snapshotOf(
		hasUser("app"), hasSchema("sales"), hasTable("sales", "orders", "app=SELECT"), hasRows(extensionRow{Name: "hstore", Schema: "sales"}),
	))
	if err != nil {
		t.Fatal(err)
	}
	got := description.Desired
	want := DatabaseObjects{Schemas: map[string]Schema{"sales": {}}, Extensions: map[string]Extension{"hstore": {Schema: "sales"}}}
	if shop := got.Databases["shop"]; !cmp.Equal(shop.Schemas, want.Schemas) || !cmp.Equal(shop.Extensions, want.Extensions) {
		t.Errorf("shop holds %+v", shop.DatabaseObjects)
	}
	if app := got.Roles["app"]; len(got.Roles) != 1 || !app.Login || app.Ensure != Present {
		t.Errorf("the roles are %+v", got.Roles)
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(got.Grants)), func(g Grant) bool { return g.OnTables("SELECT") && slices.Equal(g.Objects, []string{"orders"}) }) {
		t.Errorf("the grants are %+v", got.Grants)
	}
}
