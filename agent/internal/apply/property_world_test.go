package apply_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

// This file builds a random database, changes it by hand, and reads what the roles hold.

// world is the server of one seed.
type world struct {
	*bed
	dice
	*catalog
	conn *pgx.Conn
	// ids has the id of each object by its class and OID.
	ids     map[string]string
	history []entry
	// newest is the table that was made since the last apply, or nil.
	newest *thing
}

// entry is a line of the reproduction. If it concerns the privileges on one object only, on is that object's id.
type entry struct{ on, text string }

func (w *world) exec(format string, args ...any) {
	w.t.Helper()
	sql := fmt.Sprintf(format, args...)
	w.history = append(w.history, entry{text: sql + ";"})
	must(w.conn.Exec(w.t.Context(), sql))(w.t)
}

// attempt runs a statement that the server may well refuse.
func (w *world) attempt(on, role, format string, args ...any) bool {
	sql := fmt.Sprintf(format, args...)
	if role != "postgres" {
		sql = "SET ROLE " + role + "; " + sql + "; RESET ROLE"
	}
	_, err := w.conn.Exec(w.t.Context(), sql)
	if err == nil {
		w.history = append(w.history, entry{on, sql + ";"})
	}
	return err == nil
}

func (w *world) nextXID() (xid string) {
	if err := w.conn.QueryRow(w.t.Context(), "SELECT pg_snapshot_xmax(pg_current_snapshot())::text").Scan(&xid); err != nil {
		w.t.Fatal(err)
	}
	return xid
}

func (o *thing) sql() string {
	return strings.ToUpper(strings.TrimSuffix(string(o.class), "s")) + " " + strings.TrimPrefix(o.schema+"."+o.name, ".")
}

// add enters an object that exists into the catalog.
func (w *world) add(o thing) *thing {
	name := strings.TrimPrefix(o.schema+"."+o.name, ".")
	o.id = name
	query := "SELECT $1::text::regclass::oid"
	switch o.class {
	case states.ClassDatabase:
		o.id, query = "database "+name, "SELECT oid FROM pg_database WHERE datname = $1"
	case states.ClassSchema:
		o.id, query = "schema "+name, "SELECT $1::text::regnamespace::oid"
	case states.ClassRoutines:
		query = "SELECT $1::text::regproc::oid"
	case states.ClassTypes:
		query = "SELECT $1::text::regtype::oid"
	}
	var oid uint32
	if err := w.conn.QueryRow(w.t.Context(), query, name).Scan(&oid); err != nil {
		w.t.Fatal(err)
	}
	w.ids[fmt.Sprint(o.class, " ", oid)], w.things = o.id, append(w.things, &o)
	return &o
}

func (w *world) owner() string { return pick(w.dice, "postgres", "r0", "r0", "r1", "u0") }

// create runs CREATE with the object's name in place of %s.
func (w *world) create(o thing, format string) *thing {
	o.owner = w.owner()
	w.exec("CREATE %s; ALTER %s OWNER TO %s", fmt.Sprintf(format, o.schema+"."+o.name), o.sql(), o.owner)
	table := w.add(o)
	if strings.Contains(format, "serial") {
		w.add(thing{class: states.ClassSequences, schema: o.schema, name: o.name + "_id_seq", owner: o.owner, serialOf: table})
	}
	return table
}

func (w *world) build() {
	w.SQL("postgres", wipe+"CREATE DATABASE t;")
	w.conn, w.ids = w.Connect("t"), map[string]string{}
	for _, role := range allRoles() {
		w.exec("CREATE ROLE %s%s", role, pick(w.dice, "", " LOGIN", " NOINHERIT", " CREATEDB CONNECTION LIMIT 3"))
	}
	w.add(thing{class: states.ClassDatabase, name: "t", owner: "postgres"})
	w.addSchema("public", "postgres") // It stays empty.
	for _, schema := range []string{"a", "b"} {
		owner := w.owner()
		w.exec("CREATE SCHEMA %s AUTHORIZATION %s", schema, owner)
		w.addSchema(schema, owner)
		w.create(thing{class: states.ClassTables, schema: schema, name: "t1"}, "TABLE %s (id serial, x int, y int)")
		w.create(thing{class: states.ClassTables, schema: schema, name: "v"}, "VIEW %s AS SELECT 1 x, 2 y")
		w.create(thing{class: states.ClassSequences, schema: schema, name: "q"}, "SEQUENCE %s")
		w.create(thing{class: states.ClassRoutines, schema: schema, name: "f"}, "FUNCTION %s() RETURNS int RETURN 1")
		w.create(thing{class: states.ClassTypes, schema: schema, name: "e"}, "TYPE %s AS ENUM ()")
	}
	table := func(schema, name string, parent *thing, partitioned bool) thing {
		return thing{class: states.ClassTables, schema: schema, name: name, parent: parent, partitioned: partitioned}
	}
	p := w.create(table("a", "p", nil, true), "TABLE %s (id serial, x int, y int) PARTITION BY LIST (x)")
	w.create(table("a", "p1", p, false), "TABLE %s PARTITION OF a.p FOR VALUES IN (1)")
	p2 := w.create(table("a", "p2", p, true), "TABLE %s PARTITION OF a.p DEFAULT PARTITION BY LIST (y)")
	w.create(table(pick(w.dice, "a", "b"), "leaf", p2, false), "TABLE %s PARTITION OF a.p2 DEFAULT")
	h := w.create(table(pick(w.dice, "a", "b"), "h", nil, false), "TABLE %s (x int, y int)")
	w.create(table(pick(w.dice, "a", "b"), "h1", h, false), "TABLE %s (id serial) INHERITS ("+h.id+")")
	for range w.IntN(3) {
		w.switchRowSecurity()
	}
}

func (w *world) addSchema(name, owner string) {
	w.add(thing{class: states.ClassSchema, name: name, owner: owner})
	for _, creator := range append(allRoles(), "postgres") {
		for _, class := range []states.Class{states.ClassTables, states.ClassSequences, states.ClassRoutines, states.ClassTypes} {
			w.things = append(w.things, &thing{id: futureID(creator, name, class), class: class, schema: name, creator: creator})
		}
	}
}

func (w *world) where(test func(*thing) bool) []*thing {
	return slices.DeleteFunc(slices.Clone(w.things), func(o *thing) bool { return o.creator != "" || !test(o) })
}

func (w *world) switchRowSecurity() {
	name := pick(w.dice, "p", "p", "p1", "p2", "h")
	o := w.where(func(o *thing) bool { return strings.HasSuffix(o.id, "."+name) })[0]
	o.rowSecurity = !o.rowSecurity
	w.exec("ALTER %s %s ROW LEVEL SECURITY", o.sql(), map[bool]string{true: "ENABLE", false: "DISABLE"}[o.rowSecurity])
}

// rename gives a table another name or its old one, or moves it to the other schema. The newest table is not moved:
// no apply has seen it, so nothing would tell what default privileges gave it from a grant by hand.
func (w *world) rename() {
	o := pick(w.dice, w.where(func(o *thing) bool { return o.class == states.ClassTables && o.parent == nil })...)
	if w.oneIn(4) && o != w.newest {
		schema := map[string]string{"a": "b", "b": "a"}[o.schema]
		if w.attempt("", "postgres", "ALTER %s SET SCHEMA %s", o.sql(), schema) {
			for _, moved := range w.where(func(part *thing) bool { return part == o || part.serialOf == o }) {
				moved.schema = schema
			}
		}
	} else if name := pick(w.dice, "renamed", "renamed", "t1"); w.attempt("", "postgres", "ALTER %s RENAME TO %s", o.sql(), name) {
		o.name = name
	}
}

// createTable has a schema's owner, or a member that the pillar gives it, make a table. It is nil if the role may not.
func (w *world) createTable(r *reading) *thing {
	schema := w.find("schema " + pick(w.dice, "a", "b"))
	creators := slices.DeleteFunc(append(allRoles(), "postgres"), func(role string) bool { return !r.within(role, schema.owner) })
	o := thing{class: states.ClassTables, schema: schema.name, name: fmt.Sprint("t", len(w.things)), owner: pick(w.dice, creators...)}
	w.newest = nil
	if w.attempt("", o.owner, "CREATE %s (x int, y int)", o.sql()) {
		w.newest = w.add(o)
	}
	return w.newest
}

// meddle makes the changes by hand that come before a pillar. Where loose is true of a member, it may close a cycle with the pillar's memberships.
func (w *world) meddle(grants int, loose func(member string) bool) {
	if w.oneIn(3) {
		w.rename()
	}
	if w.oneIn(6) {
		w.switchRowSecurity()
	}
	w.attempt("", "postgres", "GRANT USAGE ON SCHEMA a, b TO %s", pick(w.dice, "PUBLIC", strings.Join(allRoles(), ", "), "u0, u1, u2"))
	members := must(w.conn.Query(w.t.Context(), "SELECT rolname::text FROM pg_roles WHERE pg_has_role(oid, $1, 'MEMBER')", mayBeSuperuser))(w.t)
	barred := must(pgx.CollectRows(members, pgx.RowTo[string]))(w.t)
	for range grants {
		w.grantInChain(barred)
	}
	for range 1 + grants/8 {
		w.joinInChain(loose)
		creator, schema := w.owner(), pick(w.dice, "a", "b")
		w.attempt(futureID(creator, schema, states.ClassTables), "postgres", "ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s GRANT %s ON TABLES TO %s",
			creator, schema, pick(w.dice, "SELECT", "ALL"), pick(w.dice, append(allRoles(), "PUBLIC")...))
	}
	w.attempt("", "postgres", "ALTER ROLE %s %s", pick(w.dice, allRoles()...), pick(w.dice, "LOGIN", "CREATEDB", "NOCREATEDB", "BYPASSRLS", "SET work_mem = '8MB'"))
	if w.oneIn(2) {
		w.attempt("", "postgres", "REVOKE %s", pick(w.dice, "USAGE ON SCHEMA a FROM PUBLIC, u1, u2, r2", "USAGE ON SCHEMA public FROM PUBLIC",
			"CONNECT ON DATABASE t FROM PUBLIC", "TEMPORARY ON DATABASE t FROM PUBLIC", "EXECUTE ON FUNCTION a.f FROM PUBLIC", "USAGE ON TYPE a.e FROM PUBLIC"))
	}
}

// grantInChain makes rights that rest on another role's grant option. The barred roles pass nothing on.
func (w *world) grantInChain(barred []string) {
	o := pick(w.dice, w.where(func(*thing) bool { return true })...)
	privileges := privilegesOf(o.class, w.major)
	privilege, grantor := pick(w.dice, privileges[0], pick(w.dice, privileges...)), "postgres"
	column := o.class == states.ClassTables && w.oneIn(2)
	for range 1 + w.IntN(4) {
		grantee, what := pick(w.dice, append(allRoles(), "PUBLIC")...), privilege
		if column && w.oneIn(2) {
			what += " (" + pick(w.dice, "x", "y") + ")"
		}
		w.attempt(o.id, grantor, "GRANT %s ON %s TO %s%s", what, o.sql(), grantee, pick(w.dice, "", " WITH GRANT OPTION", " WITH GRANT OPTION", " WITH GRANT OPTION"))
		if !slices.Contains(barred, grantee) {
			grantor = grantee
		}
	}
}

func (w *world) joinInChain(loose func(member string) bool) {
	group, grantor := pick(w.dice, allRoles()...), "postgres"
	for range 2 {
		member := pick(w.dice, allRoles()...)
		if slices.Index(allRoles(), member) > slices.Index(allRoles(), group) || loose(member) {
			w.attempt("", grantor, "GRANT %s TO %s%s", group, member, pick(w.dice, "", " WITH ADMIN OPTION"))
			grantor = member
		}
	}
}

// heldSQL lists what each role holds itself. The last column is the grant or admin option.
const heldSQL = `SELECT CASE grantee WHEN 0 THEN 'public' ELSE grantee::regrole::text END, object, col, privilege_type, is_grantable FROM (
	SELECT CASE relkind WHEN 'S' THEN 'sequences ' ELSE 'tables ' END || oid, '',
		coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'S')
	UNION ALL SELECT 'tables ' || attrelid, attname::text, attacl FROM pg_attribute WHERE attrelid >= 16384 AND attacl <> '{}'
	UNION ALL SELECT 'routines ' || oid, '', coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid >= 16384
	UNION ALL SELECT 'types ' || oid, '', coalesce(typacl, acldefault('T', typowner)) FROM pg_type WHERE oid >= 16384 AND typtype = 'e'
	UNION ALL SELECT 'schema ' || oid, '', coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace WHERE nspname IN ('a', 'b', 'public')
	UNION ALL SELECT 'database ' || oid, '', coalesce(datacl, acldefault('d', datdba)) FROM pg_database WHERE datname = 't'
	UNION ALL SELECT format('future %s of %s in %s', CASE defaclobjtype WHEN 'r' THEN 'tables' WHEN 'S' THEN 'sequences' WHEN 'f' THEN 'routines' ELSE 'types' END,
		defaclrole::regrole, defaclnamespace::regnamespace), '', defaclacl FROM pg_default_acl
) o (object, col, acl), aclexplode(acl)
UNION ALL SELECT member::regrole::text, roleid::regrole::text, '', 'MEMBER', admin_option FROM pg_auth_members WHERE member >= 16384
UNION ALL SELECT member::regrole::text, roleid::regrole::text, '', 'INHERITS', false FROM pg_auth_members m
	WHERE member >= 16384 AND (to_jsonb(m) ->> 'inherit_option')::bool
UNION ALL SELECT rolname::text, '', '', what, false FROM pg_roles, LATERAL (VALUES
	('LOGIN', rolcanlogin), ('SUPERUSER', rolsuper), ('CREATEDB', rolcreatedb), ('CREATEROLE', rolcreaterole), ('REPLICATION', rolreplication),
	('BYPASSRLS', rolbypassrls), ('NOINHERIT', NOT rolinherit), ('LIMIT', rolconnlimit <> -1), ('SETTING', rolconfig IS NOT NULL)
) a (what, held) WHERE held AND oid >= 16384`

func (w *world) held() facts {
	var f fact
	held := facts{}
	must(pgx.ForEachRow(must(w.conn.Query(w.t.Context(), heldSQL))(w.t), []any{&f.role, &f.on, &f.column, &f.what, &f.option}, func() error {
		if id, ok := w.ids[f.on]; ok {
			f.on = id
		}
		held.add(fact{f.role, f.on, f.column, f.what, false}.upTo(f.option)...)
		return nil
	}))(w.t)
	return held
}
