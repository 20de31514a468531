package apply_test

import (
	"cmp"
	"fmt"
	"maps"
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
	names
	// conn is in the random database, and outside is not.
	conn, outside *pgx.Conn
	// ids has the id of each object by its class and OID.
	ids     map[string]string
	history []entry
	// newest are the objects that were made since the last apply.
	newest []*thing
}

// entry is a line of the reproduction. If it concerns the privileges on one object only, on is that object's id.
type entry struct{ on, text string }

func (w *world) exec(format string, args ...any) {
	w.t.Helper()
	sql := w.present.in(fmt.Sprintf(format, args...))
	w.history = append(w.history, entry{text: sql + ";"})
	must(w.conn.Exec(w.t.Context(), sql))(w.t)
}

// attempt runs a statement that the server may well refuse.
func (w *world) attempt(on, role, format string, args ...any) bool {
	sql := fmt.Sprintf(format, args...)
	if role != "postgres" {
		sql = "SET ROLE " + role + "; " + sql + "; RESET ROLE"
	}
	sql = w.present.in(sql)
	_, err := w.conn.Exec(w.t.Context(), sql)
	if err == nil {
		w.history = append(w.history, entry{on, sql + ";"})
	}
	return err == nil
}

func (w *world) nextXID() (xid string) {
	if err := w.outside.QueryRow(w.t.Context(), "SELECT pg_snapshot_xmax(pg_current_snapshot())::text").Scan(&xid); err != nil {
		w.t.Fatal(err)
	}
	return xid
}

func (o *thing) sql() string {
	return strings.ToUpper(strings.ReplaceAll(strings.TrimSuffix(string(o.class), "s"), "_", " ")) + " " + strings.TrimPrefix(o.schema+"."+o.name, ".")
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
	case states.ClassForeignServers:
		query = "SELECT oid FROM pg_foreign_server WHERE srvname = $1"
	case states.ClassForeignDataWrappers:
		query = "SELECT oid FROM pg_foreign_data_wrapper WHERE fdwname = $1"
	case states.ClassLanguages:
		query = "SELECT oid FROM pg_language WHERE lanname = $1"
	case states.ClassTablespaces, states.ClassParameters:
		query = "SELECT $1::text" // They are never renamed.
	}
	var oid any
	if err := w.conn.QueryRow(w.t.Context(), query, w.present.in(name)).Scan(&oid); err != nil {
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
	if strings.HasPrefix(format, "TABLE") {
		w.exec("ALTER %s REPLICA IDENTITY FULL", o.sql()) // So it can be published.
	}
	if strings.Contains(format, "serial") {
		w.add(thing{class: states.ClassSequences, schema: o.schema, name: o.name + "_id_seq", owner: o.owner, serialOf: table})
	}
	return table
}

func (w *world) build() {
	w.names, w.ids = newNames(), map[string]string{}
	w.closeSharedObjects()
	w.SQL("postgres", wipe+"CREATE DATABASE "+w.present[database])
	w.conn, w.outside = w.Connect(w.present[database]), w.Connect("postgres")
	for _, role := range allRoles() {
		w.exec("CREATE ROLE %s%s", role, pick(w.dice, "", " LOGIN PASSWORD 'by hand'", " NOINHERIT", " CREATEDB CONNECTION LIMIT 3"))
	}
	w.exec("ALTER DATABASE db OWNER TO %s", w.add(thing{class: states.ClassDatabase, name: database, owner: w.owner()}).owner)
	w.addFuture("", states.ClassSchema)
	w.addSchema("public", map[bool]string{true: databaseOwner, false: "postgres"}[w.major >= 15]) // It stays empty.
	w.buildSchemaless()
	for _, schema := range []string{"a", "b"} {
		owner := w.owner()
		w.exec("CREATE SCHEMA %s AUTHORIZATION %s", schema, owner)
		w.addSchema(schema, owner)
		w.create(thing{class: states.ClassTables, schema: schema, name: "t1"}, "TABLE %s (id serial, x int, y int)")
		w.create(thing{class: states.ClassTables, schema: schema, name: "v", view: true}, "VIEW %s AS SELECT 1 x, 2 y")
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
	w.exec("INSERT INTO a.p (x) VALUES (1)")
}

// schemalessNames has all the objects of these classes that a glob can match, and two parameters.
func schemalessNames() map[states.Class][]string {
	return map[states.Class][]string{
		states.ClassForeignServers: {"s1", "s2"}, states.ClassForeignDataWrappers: {"w1", "w2"}, states.ClassLanguages: {"sql", "plpgsql"},
		states.ClassTablespaces: {"pg_default", "pg_global"}, states.ClassParameters: {"work_mem", "log_statement"},
	}
}

// closeSharedObjects undoes the last seed's grants outside its database. DROP OWNED and REVOKE would miss some in a chain.
func (w *world) closeSharedObjects() {
	sql := "UPDATE pg_tablespace SET spcacl = NULL; DELETE FROM pg_shdepend WHERE classid::regclass::text IN ('pg_tablespace', 'pg_parameter_acl');"
	if w.major >= 15 {
		sql += "DELETE FROM pg_parameter_acl;"
	}
	w.SQL("postgres", sql)
}

func (w *world) buildSchemaless() {
	owners := map[string]string{"s1": w.owner()}
	w.exec("CREATE FOREIGN DATA WRAPPER w1; CREATE FOREIGN DATA WRAPPER w2; CREATE SERVER s1 FOREIGN DATA WRAPPER w1; "+
		"CREATE SERVER s2 FOREIGN DATA WRAPPER w1; ALTER SERVER s1 OWNER TO %s", owners["s1"])
	for _, class := range slices.Sorted(maps.Keys(schemalessNames())) {
		for _, name := range schemalessNames()[class] {
			if class != states.ClassParameters || w.major >= 15 {
				w.add(thing{class: class, name: name, owner: cmp.Or(owners[name], "postgres")})
			}
		}
	}
}

func (w *world) addSchema(name, owner string) *thing {
	w.addFuture(name)
	return w.add(thing{class: states.ClassSchema, name: name, owner: owner})
}

// addFuture takes an empty name for the whole database.
func (w *world) addFuture(schema string, more ...states.Class) {
	for _, creator := range append(allRoles(), "postgres") {
		for _, class := range append(more, states.ClassTables, states.ClassSequences, states.ClassRoutines, states.ClassTypes) {
			w.things = append(w.things, &thing{id: futureID(creator, schema, class), class: class, schema: schema, creator: creator})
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

// rename gives a table another name or its old one, or moves it to the other schema. A new table is not moved:
// no apply has seen it, so nothing would tell what default privileges gave it from a grant by hand.
func (w *world) rename() {
	o := pick(w.dice, w.where(func(o *thing) bool { return o.class == states.ClassTables && o.parent == nil })...)
	if w.oneIn(4) && !slices.Contains(w.newest, o) {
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

// createObjects makes a table, and at times a routine or a sequence, or a schema for them. Each is made by the owner of
// the place, or by a member that the pillar gives it, if that role may.
func (w *world) createObjects(r *reading) {
	creatorIn := func(place *thing) string {
		return pick(w.dice, slices.DeleteFunc(append(allRoles(), "postgres"), func(role string) bool { return !r.within(role, place.owner) })...)
	}
	w.newest = nil
	schema := w.find("schema " + pick(w.dice, "a", "b"))
	if name, creator := fmt.Sprint("n", len(w.things)), creatorIn(w.find("database db")); w.oneIn(4) && w.attempt("", creator, "CREATE SCHEMA %s", name) {
		schema = w.addSchema(name, creator)
		w.newest = append(w.newest, schema)
	}
	create := func(class states.Class, prefix, format string) {
		o := thing{class: class, schema: schema.name, name: fmt.Sprint(prefix, len(w.things)), owner: creatorIn(schema)}
		if w.attempt("", o.owner, format, o.schema+"."+o.name) {
			w.newest = append(w.newest, w.add(o))
		}
	}
	create(states.ClassTables, "t", "CREATE TABLE %[1]s (x int, y int); ALTER TABLE %[1]s REPLICA IDENTITY FULL")
	switch w.IntN(4) {
	case 0:
		create(states.ClassRoutines, "f", "CREATE FUNCTION %s() RETURNS int RETURN 1")
	case 1:
		create(states.ClassSequences, "q", "CREATE SEQUENCE %s")
	}
}

// meddle makes the changes by hand that come before a pillar. Where loose is true of a member, it may close a cycle with the pillar's memberships.
func (w *world) meddle(grants int, loose func(member string) bool) {
	if w.oneIn(3) {
		w.rename()
	}
	if w.oneIn(6) {
		w.switchRowSecurity()
	}
	if o := w.find(pick(w.dice, "s1", "s2")); w.oneIn(6) && w.attempt("", "postgres", "ALTER SERVER %s RENAME TO renamed", o.name) {
		o.name = "renamed"
	}
	if w.oneIn(3) {
		w.changeOwner()
	}
	if w.oneIn(2) {
		w.changePublication()
	}
	if creator, class := w.owner(), pick(w.dice, states.ClassTables, states.ClassRoutines); w.oneIn(2) {
		w.attempt(futureID(creator, "", class), "postgres", "ALTER DEFAULT PRIVILEGES FOR ROLE %s GRANT %s ON %s TO %s",
			creator, privilegesOf(class, w.major)[0], class, pick(w.dice, allRoles()...))
	}
	w.attempt("", "postgres", "GRANT USAGE ON SCHEMA a, b TO %s", pick(w.dice, "PUBLIC", strings.Join(allRoles(), ", "), "u0, u1, u2"))
	members := must(w.conn.Query(w.t.Context(), "SELECT rolname::text FROM pg_roles WHERE pg_has_role(oid, $1, 'MEMBER')", w.present[mayBeSuperuser]))(w.t)
	barred := strings.Fields(w.present.reversed().in(strings.Join(must(pgx.CollectRows(members, pgx.RowTo[string]))(w.t), " ")))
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
			"CONNECT ON DATABASE db FROM PUBLIC", "TEMPORARY ON DATABASE db FROM PUBLIC", "EXECUTE ON FUNCTION a.f FROM PUBLIC", "USAGE ON TYPE a.e FROM PUBLIC",
			"USAGE ON LANGUAGE plpgsql FROM PUBLIC"))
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
	UNION ALL SELECT 'schema ' || oid, '', coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace WHERE oid >= 16384 OR nspname = 'public'
	UNION ALL SELECT 'database ' || oid, '', coalesce(datacl, acldefault('d', datdba)) FROM pg_database WHERE datname = current_database()
	UNION ALL SELECT 'foreign_servers ' || oid, '', coalesce(srvacl, acldefault('S', srvowner)) FROM pg_foreign_server
	UNION ALL SELECT 'foreign_data_wrappers ' || oid, '', coalesce(fdwacl, acldefault('F', fdwowner)) FROM pg_foreign_data_wrapper
	UNION ALL SELECT 'languages ' || oid, '', coalesce(lanacl, acldefault('l', lanowner)) FROM pg_language
	UNION ALL SELECT 'tablespaces ' || spcname, '', coalesce(spcacl, acldefault('t', spcowner)) FROM pg_tablespace
	UNION ALL SELECT format('future %s of %s in %s', class, creator::regrole, coalesce(nspname, '')), '', coalesce(defaclacl, acldefault(code, creator))
		FROM pg_default_acl FULL JOIN (SELECT oid, 0::oid, unnest('{f,T}'::"char"[]) FROM pg_roles WHERE oid >= 16384 OR oid = 10) built_in (defaclrole, defaclnamespace, defaclobjtype)
			USING (defaclrole, defaclnamespace, defaclobjtype)
		LEFT JOIN pg_namespace n ON n.oid = defaclnamespace, LATERAL (SELECT defaclrole, defaclobjtype, CASE defaclobjtype
			WHEN 'r' THEN 'tables' WHEN 'S' THEN 'sequences' WHEN 'f' THEN 'routines' WHEN 'T' THEN 'types' ELSE 'schema' END) d (creator, code, class)
) o (object, col, acl), aclexplode(acl)
UNION ALL SELECT member::regrole::text, roleid::regrole::text, '', 'MEMBER', admin_option FROM pg_auth_members WHERE member >= 16384
UNION ALL SELECT member::regrole::text, roleid::regrole::text, '', 'INHERITS', false FROM pg_auth_members m
	WHERE member >= 16384 AND (to_jsonb(m) ->> 'inherit_option')::bool
UNION ALL SELECT rolname::text, '', '', what, false FROM pg_roles, LATERAL (VALUES
	('LOGIN', rolcanlogin), ('SUPERUSER', rolsuper), ('CREATEDB', rolcreatedb), ('CREATEROLE', rolcreaterole), ('REPLICATION', rolreplication),
	('BYPASSRLS', rolbypassrls), ('NOINHERIT', NOT rolinherit), ('LIMIT', rolconnlimit <> -1), ('SETTING', rolconfig IS NOT NULL)
) a (what, held) WHERE held AND oid >= 16384`

// heldOnParametersSQL leaves out the owner, whose entry comes and goes with the parameter's row.
const heldOnParametersSQL = ` UNION ALL SELECT CASE grantee WHEN 0 THEN 'public' ELSE grantee::regrole::text END, 'parameters ' || parname, '', privilege_type, is_grantable
	FROM pg_parameter_acl, aclexplode(paracl) WHERE grantee <> 10`

func (w *world) held() facts {
	var f fact
	held, ids, query := facts{}, w.present.reversed(), heldSQL
	if w.major >= 15 {
		query += heldOnParametersSQL
	}
	must(pgx.ForEachRow(must(w.conn.Query(w.t.Context(), query))(w.t), []any{&f.role, &f.on, &f.column, &f.what, &f.option}, func() error {
		if id, ok := w.ids[f.on]; ok {
			f.on = id
		} else {
			f.on = ids.in(f.on)
		}
		held.add(fact{cmp.Or(ids[f.role], f.role), f.on, f.column, f.what, false}.upTo(f.option)...)
		return nil
	}))(w.t)
	return held
}
