package apply_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

// world is a random catalog. Roles d0 to d3 are the pillar's, and u0 to u2 never are.
type world struct {
	*bed
	*rand.Rand
	conn   *pgx.Conn
	things []thing
	script []string
}

func declaredRoles() []string { return []string{"d0", "d1", "d2", "d3"} }
func allRoles() []string      { return append(declaredRoles(), "u0", "u1", "u2") }

func pick[T any](w *world, items ...T) T { return items[w.IntN(len(items))] }

func some[T any](w *world, items ...T) []T {
	w.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:1+w.IntN(min(len(items), 2))]
}

// TestRandomPillarsConverge tries more seeds if $SEEDS says how many.
func TestRandomPillarsConverge(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(os.Getenv("SEEDS"))
	if err != nil {
		seeds = 12
	}
	b := newBed(t)
	for seed := range uint64(seeds) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 1))}
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w.bed = &bed{b.Postgres, t, b.engine}
			w.run()
		}) {
			t.Fatalf("the catalog came from:\n%s", strings.Join(w.script, ";\n"))
		}
	}
}

func (w *world) run() {
	w.build()
	// The second pillar removes lines of the first.
	for _, roles := range [][]string{declaredRoles(), declaredRoles()[:3+w.IntN(2)]} {
		w.scramble()
		r := release(w.t, "{}")
		r.Desired, r.BrakeLimit = w.pillar(roles), 100
		w.t.Logf("pillar: %s", must(json.Marshal(r.Desired))(w.t))
		public, foreign := w.ask([]string{states.Public}), w.undeclared()

		plan := w.plan(r)
		w.ranAsPlanned(plan, w.converge(r), false)

		m := model{r.Desired, func(o thing, privilege string) bool { return public[question{states.Public, o, privilege, false}] }}
		for q, got := range w.ask(declaredRoles()) {
			if want := m.has(q.role, q.thing, q.privilege, q.option); got != want {
				w.t.Fatalf("%+v is %t, and the model says %t, after:\n%s", q, got, want, sqlOf(plan.Steps))
			}
		}
		if now := w.undeclared(); now != foreign {
			w.t.Fatalf("undeclared roles had:\n%s\nand have:\n%s\nafter:\n%s", foreign, now, sqlOf(plan.Steps))
		}
		w.checkFutureTable(m)
	}
}

func (w *world) exec(format string, args ...any) {
	w.t.Helper()
	w.script = append(w.script, fmt.Sprintf(format, args...))
	must(w.conn.Exec(w.t.Context(), w.script[len(w.script)-1]))(w.t)
}

// attempt runs a statement that the server may well refuse.
func (w *world) attempt(role, format string, args ...any) {
	sql := "SET LOCAL ROLE " + role + "; " + fmt.Sprintf(format, args...)
	if _, err := w.conn.Exec(w.t.Context(), sql); err == nil {
		w.script = append(w.script, "BEGIN; "+sql+"; COMMIT")
	}
}

func (w *world) build() {
	w.SQL("postgres", wipe+"CREATE DATABASE t;")
	w.conn = w.Connect("t")
	for _, role := range allRoles() {
		w.exec("CREATE ROLE %s %s", role, pick(w, "", "LOGIN", "NOINHERIT", "CREATEDB CONNECTION LIMIT 3"))
	}
	owner := func() string { return pick(w, "postgres", "postgres", "d0", "u0") }
	w.things = []thing{{class: states.ClassDatabase, name: "t", owner: "postgres"}}
	for _, schema := range []string{"a", "b"} {
		o := thing{class: states.ClassSchema, name: schema, owner: owner()}
		w.exec("CREATE SCHEMA %s AUTHORIZATION %s", schema, o.owner)
		w.things = append(w.things, o)
		for _, kind := range []struct {
			class        states.Class
			name, create string
		}{
			{states.ClassTables, "t1", "TABLE %s (x int, y int)"}, {states.ClassTables, "t2", "VIEW %s AS SELECT 1 x, 2 y"},
			{states.ClassSequences, "q", "SEQUENCE %s"}, {states.ClassRoutines, "f", "FUNCTION %s() RETURNS int RETURN 1"},
			{states.ClassTypes, "e", "TYPE %s AS ENUM ()"},
		} {
			o := thing{class: kind.class, schema: schema, name: kind.name, owner: owner()}
			w.exec("CREATE "+kind.create, schema+"."+o.name)
			w.exec("ALTER %s OWNER TO %s", o.sql(), o.owner)
			w.things = append(w.things, o.withColumns()...)
		}
	}
}

func (o thing) withColumns() []thing {
	if o.class != states.ClassTables {
		return []thing{o}
	}
	x, y := o, o
	x.column, y.column = "x", "y"
	return []thing{o, x, y}
}

func (o thing) sql() string {
	return strings.ToUpper(strings.TrimSuffix(string(o.class), "s")) + " " + strings.TrimPrefix(o.schema+"."+o.name, ".")
}

func (o thing) privileges() []string {
	if o.column != "" {
		return []string{"SELECT", "UPDATE"}
	}
	return strings.Fields(map[states.Class]string{"database": "CONNECT CREATE", "schema": "USAGE CREATE",
		"tables": "SELECT UPDATE DELETE TRIGGER", "sequences": "SELECT USAGE", "routines": "EXECUTE", "types": "USAGE"}[o.class])
}

// scramble grants by hand, in chains, so that many rights rest on another role's grant option.
func (w *world) scramble() {
	w.exec("GRANT USAGE ON SCHEMA a, b TO %s", pick(w, "PUBLIC", strings.Join(allRoles(), ", ")))
	for range 25 {
		o := pick(w, w.things...)
		privilege, grantor := pick(w, o.privileges()...), "postgres"
		for range 1 + w.IntN(4) {
			grantee, what := pick(w, append(allRoles(), "PUBLIC")...), privilege
			if o.column != "" && w.IntN(2) == 0 {
				what += " (" + o.column + ")"
			}
			w.attempt(grantor, "GRANT %s ON %s TO %s %s", what, o.sql(), grantee, pick(w, "", "WITH GRANT OPTION", "WITH GRANT OPTION", "WITH GRANT OPTION"))
			grantor = grantee
		}
	}
	for range 4 {
		group, first := pick(w, allRoles()...), pick(w, allRoles()...)
		w.attempt("postgres", "GRANT %s TO %s %s", group, first, pick(w, "", "WITH ADMIN OPTION"))
		w.attempt(first, "GRANT %s TO %s %s", group, pick(w, allRoles()...), pick(w, "", "WITH ADMIN OPTION"))
		w.attempt("postgres", "ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s GRANT %s ON TABLES TO %s",
			pick(w, "postgres", "d0", "u0"), pick(w, "a", "b"), pick(w, "SELECT", "ALL"), pick(w, allRoles()...))
	}
	if w.IntN(2) == 0 {
		w.attempt("postgres", "REVOKE USAGE ON SCHEMA a FROM PUBLIC, u1, u2, d1")
	}
}

func (w *world) pillar(roles []string) states.Desired {
	desired := states.Desired{Roles: map[string]states.Role{}, Databases: map[string]states.Database{"t": {}}, Grants: map[string]states.Grant{}}
	expiry := func() time.Time { return pick(w, time.Time{}, time.Time{}, time.Unix(1, 0), time.Now().Add(time.Hour)) }
	for i, name := range roles {
		role := states.Role{Login: w.IntN(2) == 0, Inherit: pick(w, nil, nil, new(false)), MemberOf: map[string]states.Membership{}}
		for _, group := range roles[:i] {
			if w.IntN(3) == 0 {
				role.MemberOf[group] = states.Membership{Admin: w.IntN(3) == 0, Expires: expiry()}
			}
		}
		desired.Roles[name] = role
	}
	for i := range w.IntN(7) {
		g := states.Grant{
			To: some(w, append(slices.Clone(roles), states.Public)...), Database: "t", Schemas: some(w, "a", "b", "a*"),
			Access: pick(w, "", "", states.Read, states.Write), Privileges: map[states.Class][]states.Privilege{}, Expires: expiry(),
			Objects: pick(w, nil, nil, some(w, "t1", "t*", "q", "f", "e")), Except: pick(w, nil, nil, nil, some(w, "t2", "q")),
			Columns: pick(w, nil, nil, nil, some(w, "x", "y")),
		}
		g.GrantOption = w.IntN(3) == 0 && !slices.Contains(g.To, states.Public)
		for range w.IntN(4) {
			o := pick(w, w.things...)
			g.Privileges[o.class] = pick(w, []states.Privilege{}, []states.Privilege{states.All},
				[]states.Privilege{states.Privilege(pick(w, o.privileges()...))})
		}
		desired.Grants[fmt.Sprint("g", i)] = g
	}
	return desired
}

type question struct {
	role      string
	thing     thing
	privilege string
	option    bool
}

func (q question) sql() string {
	o := q.thing
	kind := map[states.Class]string{"database": "database", "schema": "schema", "tables": "table", "sequences": "sequence", "routines": "function", "types": "type"}[o.class]
	name, privilege := strings.TrimPrefix(o.schema+"."+o.name, "."), q.privilege
	if o.class == states.ClassRoutines {
		name += "()"
	}
	if o.column != "" {
		kind, name = "column", name+"', '"+o.column
	}
	if q.option {
		privilege += " WITH GRANT OPTION"
	}
	return fmt.Sprintf("has_%s_privilege('%s', '%s', '%s')", kind, q.role, name, privilege)
}

func (w *world) ask(roles []string) map[question]bool { return w.askOf(roles, w.things) }

func (w *world) askOf(roles []string, things []thing) map[question]bool {
	var (
		questions []question
		calls     []string
		answers   []bool
	)
	for _, role := range roles {
		for _, o := range things {
			for _, privilege := range o.privileges() {
				questions = append(questions, question{role, o, privilege, false}, question{role, o, privilege, true})
			}
		}
	}
	for _, q := range questions {
		calls = append(calls, q.sql())
	}
	if err := w.conn.QueryRow(w.t.Context(), "SELECT ARRAY["+strings.Join(calls, ",")+"]").Scan(&answers); err != nil {
		w.t.Fatal(err)
	}
	answered := map[question]bool{}
	for i, q := range questions {
		answered[q] = answers[i]
	}
	return answered
}

// undeclared describes all that the roles u0 to u2 hold, but for who granted it.
func (w *world) undeclared() (text string) {
	err := w.conn.QueryRow(w.t.Context(), `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', grantee::regrole, object, privilege_type, bool_or(is_grantable)) FROM (
			SELECT oid::regclass::text, coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)) FROM pg_class WHERE relkind IN ('r', 'v', 'S')
			UNION ALL SELECT attrelid::regclass || '.' || attname, attacl FROM pg_attribute WHERE attacl <> '{}'
			UNION ALL SELECT oid::regproc::text, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid >= 16384
			UNION ALL SELECT oid::regtype::text, coalesce(typacl, acldefault('T', typowner)) FROM pg_type WHERE typtype = 'e'
			UNION ALL SELECT nspname, coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace
			UNION ALL SELECT datname, datacl FROM pg_database
			UNION ALL SELECT concat(defaclrole, '/', defaclnamespace, defaclobjtype), defaclacl FROM pg_default_acl
		) o (object, acl), aclexplode(acl) GROUP BY grantee, object, privilege_type
		UNION ALL SELECT concat_ws(' ', member::regrole, roleid::regrole, bool_or(admin_option), max(to_jsonb(m) ->> 'inherit_option'))
			FROM pg_auth_members m GROUP BY member, roleid
		UNION ALL SELECT rolname || to_jsonb(r)::text FROM pg_roles r
	) lines (line) WHERE line ~ '^u\d'`).Scan(&text)
	if err != nil {
		w.t.Fatal(err)
	}
	return text
}

// checkFutureTable has schema a's owner make a table, which only the grants on the whole schema may cover.
func (w *world) checkFutureTable(m model) {
	m.Grants = maps.Clone(m.Grants)
	maps.DeleteFunc(m.Grants, func(_ string, g states.Grant) bool { return len(g.Objects)+len(g.Except)+len(g.Columns) > 0 })
	table := thing{class: states.ClassTables, schema: "a", name: "later", owner: w.things[1].owner}
	w.exec("SET LOCAL ROLE %s; CREATE TABLE a.later ()", table.owner)
	defer w.exec("DROP TABLE a.later")
	public := w.askOf([]string{states.Public}, []thing{table})
	m.publicHad = func(o thing, privilege string) bool { return public[question{states.Public, o, privilege, false}] }
	for q, got := range w.askOf(declaredRoles(), []thing{table}) {
		if want := m.has(q.role, q.thing, q.privilege, q.option); got != want {
			w.t.Fatalf("%+v is %t, and the model says %t", q, got, want)
		}
	}
}
