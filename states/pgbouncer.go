package states

import (
	"slices"
	"strings"
)

// PgBouncer is what the pillar says of the pooler.
type PgBouncer struct {
	// AuthUser may call the lookup function, and so read the verifier of every ordinary user.
	AuthUser string `json:"auth_user,omitempty"`
}

// The lookup function's place in each database, which no other key of the pillar reaches, and the name of its resource.
const (
	LookupSchema   = "pgpillar_pgbouncer"
	lookupName     = "get_auth"
	lookupFunction = LookupSchema + "." + lookupName + "(text)"
	AuthUserKey    = "auth_user"
)

func lookupAddress() Address { return Address{Type: TypePgBouncer, Name: AuthUserKey} }

// lookupRow is the schema, and one routine in it that has the function's name. Routine is empty if there is none.
type lookupRow struct {
	SchemaOwner, Owner string
	Routine, Source    string
	// Hardened says that all but the source is as in createLookup. Shared says that the schema holds something else too.
	Hardened, Shared bool
	// ACL has the entries of both.
	ACL acl
}

func (n RoleNames) fillLookup(c *contents) {
	rows := rowsOf[lookupRow](c)
	for i, row := range rows {
		rows[i].SchemaOwner, rows[i].Owner = n.Of(row.SchemaOwner), n.Of(row.Owner)
		n.fill(row.ACL)
	}
}

// lookupSource names only the protected roles that no attribute hides, so that it does not depend on who applies.
func (s *Snapshot) lookupSource() string {
	hidden := slices.DeleteFunc(Union(s.protected), func(name string) bool { return s.roles[name].Superuser || s.roles[name].Replication })
	return "SELECT rolname::text, rolpassword FROM pg_catalog.pg_authid WHERE rolname = $1 AND rolcanlogin" +
		" AND (rolvaliduntil IS NULL OR rolvaliduntil > now()) AND NOT rolsuper AND NOT rolreplication" +
		" AND rolname <> ALL (ARRAY[" + joinEach(hidden, literal) + "]::text[])"
}

func (s *Snapshot) createLookup() string {
	return "CREATE FUNCTION " + LookupSchema + "." + lookupName + "(login text) RETURNS TABLE (username text, verifier text)" +
		" LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS " + literal(s.lookupSource())
}

// closeLookup revokes from all but the owner. Only the server knows who that is, since default privileges act at the creation.
const closeLookup = "DO $$ DECLARE r record; BEGIN FOR r IN SELECT DISTINCT o.object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee" +
	" FROM (SELECT 'SCHEMA " + LookupSchema + "', nspowner, nspacl FROM pg_namespace WHERE nspname = '" + LookupSchema + "'" +
	" UNION ALL SELECT 'FUNCTION " + lookupFunction + "', proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid = '" + lookupFunction + "'::regprocedure" +
	") o (object, owner, acl), aclexplode(nullif(acl, '{}')) WHERE grantee <> owner" +
	" LOOP EXECUTE 'REVOKE ALL ON ' || r.object || ' FROM ' || r.grantee || ' CASCADE'; END LOOP; END $$"

// lookupState compares one database with what the pillar asks for.
type lookupState struct {
	rows []lookupRow
	// owned is true of a schema that has the right owner, and intact of a function that is right but for its ACL.
	owned, intact bool
	// surplus says that someone has a right too many, and granted that the auth user has its own.
	surplus, granted bool
}

func (s *Snapshot) compareLookup(c *contents, authUser string) lookupState {
	have, owner := lookupState{rows: rowsOf[lookupRow](c)}, s.server.Bootstrap
	if len(have.rows) == 0 {
		return have
	}
	row := have.rows[0]
	have.owned = row.SchemaOwner == owner
	have.intact = len(have.rows) == 1 && row.Hardened && row.Owner == owner && row.Source == s.lookupSource()
	have.granted = row.ACL.holds(right{grantee: authUser, privilege: "USAGE"}) && row.ACL.holds(right{grantee: authUser, privilege: "EXECUTE"})
	have.surplus = slices.ContainsFunc(row.ACL, func(e aclEntry) bool {
		return e.Grantee != owner && (e.Grantee != authUser || e.Grantable || e.Privilege == "CREATE")
	})
	return have
}

func (l lookupState) exact() bool { return l.owned && l.intact && l.granted && !l.surplus }

// needsLookup is true where auth_query may run: in each declared database, and in the ledger's for auth_dbname. A copy of a template
// would have a function that nobody maintains.
func (d Desired) needsLookup(database databaseRow) bool {
	want, declared := d.Databases[database.Name]
	return d.PgBouncer.AuthUser != "" && (declared && want.Ensure != Absent || database.Name == LedgerDatabase) && !database.IsTemplate
}

// planLookup makes each change in one transaction, so the function is never missing or open to others.
func (p *planner) planLookup(s *databaseState) {
	if p.RevokeOnly {
		return
	}
	if !p.desired.needsLookup(s.databaseRow) {
		p.removeLookup(s)
		return
	}
	address, user := lookupAddress(), p.desired.PgBouncer.AuthUser
	s.next.Lookup = true
	have := p.compareLookup(s.contents, user)
	if len(have.rows) > 0 && have.rows[0].Shared {
		p.warn(address, "schema %q in database %q holds other objects, which are left alone; move or drop them", LookupSchema, s.Name)
	}
	if have.exact() || !p.needsRole(address, user) || !p.may(address, false, "SUPERUSER, to install a function that reads pg_authid") {
		return
	}
	var statements []Statement
	add := func(effect Effect, summary, sql string, hazards ...Hazard) {
		statements = append(statements, newStep(address, effect, summary+" in "+s.Name, sql, hazards...).in(s.Name).statement())
	}
	owner := quoteRole(p.server.Bootstrap)
	if len(have.rows) == 0 {
		add(Adds, "lookup function", "CREATE SCHEMA "+LookupSchema+" AUTHORIZATION "+owner)
	} else if !have.owned {
		p.noteTakeoverInside(s, "its schema "+LookupSchema)
		add(Alters, "owner of the lookup schema", "ALTER SCHEMA "+LookupSchema+" OWNER TO "+owner, LosesAccess)
	}
	if !have.intact {
		if drop := have.dropRoutines(); drop != "" {
			add(Removes, "changed lookup function", drop)
		}
		add(Adds, "lookup function", p.createLookup())
		add(Adds, "lookup function", "ALTER FUNCTION "+lookupFunction+" OWNER TO "+owner)
	}
	switch {
	case len(have.rows) == 0:
		add(Adds, "lookup function", closeLookup)
	case !have.owned || !have.intact || have.surplus && p.mayRemove(address, "revoke others' rights on the lookup function in database "+quote(s.Name)):
		add(Removes, "others' rights on the lookup function", closeLookup, LosesAccess)
	case have.granted:
		return
	}
	summary := "EXECUTE for " + user + " on the lookup function"
	add(Adds, summary, "GRANT USAGE ON SCHEMA "+LookupSchema+" TO "+quoteRole(user), GainsPrivilege)
	add(Adds, summary, "GRANT EXECUTE ON FUNCTION "+lookupFunction+" TO "+quoteRole(user), GainsPrivilege)
	p.addBatch(creatingObjects, OwnTransaction, statements...)
}

// dropRoutines includes those with other arguments, which auth_query could call instead.
func (l lookupState) dropRoutines() string {
	if len(l.rows) == 0 || l.rows[0].Routine == "" {
		return ""
	}
	return "DROP ROUTINE " + joinEach(l.rows, func(row lookupRow) string { return row.Routine }) + " RESTRICT"
}

// removeLookup touches only a database in which the ledger has noted the function.
func (p *planner) removeLookup(s *databaseState) {
	address, have := lookupAddress(), lookupState{rows: rowsOf[lookupRow](s.contents)}
	if !s.next.Lookup {
		return
	}
	var drops []string
	if drop := have.dropRoutines(); drop != "" {
		drops = append(drops, drop)
	}
	if len(have.rows) > 0 && !have.rows[0].Shared {
		drops = append(drops, "DROP SCHEMA "+LookupSchema+" RESTRICT")
	}
	if s.next.Lookup = len(drops) > 0; s.next.Lookup && p.mayRemove(address, "remove the lookup function") && p.mayActAs(address, have.rows[0].Owner) {
		step := newStep(address, Removes, "lookup function in "+s.Name, strings.Join(drops, "; "), LosesAccess).in(s.Name)
		p.addBatch(droppingObjects, OwnTransaction, step.statement(drops...))
	}
}

// connectAuthUser adds CONNECT for the auth user to a database's desired ACL, and ends that of the earlier ones. It returns what to remember.
func (p *planner) connectAuthUser(s *databaseState, w *desiredACL) (users []string) {
	if p.RevokeOnly {
		return s.next.AuthUsers
	}
	if user := p.desired.PgBouncer.AuthUser; p.desired.needsLookup(s.databaseRow) && p.needsRole(lookupAddress(), user) {
		users = append(users, user)
		if connect := (right{grantee: user, privilege: "CONNECT"}); w.wanted[connect] == (Address{}) {
			w.wanted[connect] = lookupAddress()
		}
	}
	for _, user := range s.next.AuthUsers {
		connect := right{grantee: user, privilege: "CONNECT"}
		if stays, _ := w.stays(connect); !stays && user != s.Owner && s.ACL.holds(connect) {
			users, w.ended[connect] = append(users, user), append(w.ended[connect], &rule{grantState: &grantState{address: lookupAddress()}})
		}
	}
	return Union(users)
}

func (c *checker) pgBouncer() {
	if name := c.PgBouncer.AuthUser; name != "" {
		c.reference(lookupAddress(), name)
		c.require(c.Roles[name].Login, lookupAddress(), "role %q is not a user", name)
	}
}

// describePgBouncer declares the auth user if it alone may call the function in the ledger's database.
func (d *describer) describePgBouncer() {
	if c := d.contents[LedgerDatabase]; c != nil && len(rowsOf[lookupRow](c)) > 0 {
		for _, e := range rowsOf[lookupRow](c)[0].ACL {
			if have := d.compareLookup(c, e.Grantee); d.Roles[e.Grantee].Login && d.describes(e.Grantee) && have.owned && have.granted && !have.surplus {
				d.PgBouncer.AuthUser = e.Grantee
				return
			}
		}
	}
	for name, c := range d.contents {
		if len(rowsOf[lookupRow](c)) > 0 {
			d.note("schema %q%s is left out, because it is not as `pgbouncer: {auth_user: NAME}` installs it; add that line to repair it.", LookupSchema, inDatabase(name))
		}
	}
}

// withoutAuthUser leaves out the CONNECT that the pgbouncer key gives.
func (d *describer) withoutAuthUser(row databaseRow) acl {
	return slices.DeleteFunc(slices.Clone(row.ACL), func(e aclEntry) bool {
		return !row.IsTemplate && !e.Grantable && e.right() == right{grantee: d.PgBouncer.AuthUser, privilege: "CONNECT"}
	})
}

// exceptLookup keeps the pgbouncer key although its plan is not empty. Without the key, a ledger that knows the function would remove it.
func (d *describer) exceptLookup(differences []Problem) []Problem {
	return slices.DeleteFunc(differences, func(difference Problem) bool {
		if difference.Address == lookupAddress() {
			d.note("%s is not complete on this server, so the first plan says %q.", difference.Address, difference.Message)
		}
		return difference.Address == lookupAddress()
	})
}
