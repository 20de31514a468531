package apply_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	midReads     = "has_table_privilege('mid', 's.t', 'select')"
	unmanagedMid = "{roles: {mid: {ensure: unmanaged}}}"
	grantToMid   = "{roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid], database: t, schemas: [s], access: read}}}"
)

func additive(r bundle.Release) bundle.Release {
	r.Mode = states.Additive
	return r
}

func (b *bed) hasPassword(role string) bool {
	return b.SQL("postgres", "SELECT rolpassword IS NOT NULL FROM pg_authid WHERE rolname = '"+role+"'") == "t"
}

// age puts every retirement back by some days.
func (b *bed) age(days int) {
	b.SQL("postgres", `UPDATE pgpillar.memory SET memory = regexp_replace(memory::text, '"retired":"[^"]*"', '"retired":"`+
		time.Now().AddDate(0, 0, -days).UTC().Format(time.RFC3339)+`"', 'g')::json`)
}

func TestALineIsForgottenOnceItIsTakenBack(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, grantToMid))
	b.converge(release(t, unmanagedMid))
	b.holds("NOT " + midReads)
	b.SQL("t", "GRANT SELECT ON s.t TO mid")
	b.converge(release(t, unmanagedMid))
	b.holds(midReads)

	b.converge(release(t, grantToMid))
	b.converge(release(t, strings.Replace(grantToMid, "to:", "ensure: unmanaged, to:", 1)))
	b.converge(release(t, "{}"))
	b.holds(midReads)
}

func TestALineOutlivesWhatKeepsItFromBeingTakenBack(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, grantToMid))
	b.converge(additive(release(t, "{}")))
	b.holds(midReads)
	b.converge(release(t, "{databases: {t: {ensure: unmanaged}}}"))
	b.holds("NOT " + midReads)

	b.converge(release(t, grantToMid))
	b.SQL("postgres", "ALTER DATABASE t ALLOW_CONNECTIONS false")
	b.converge(release(t, "{databases: {t: {ensure: unmanaged}}}"))
	b.SQL("postgres", "ALTER DATABASE t ALLOW_CONNECTIONS true")
	holder := b.Connect("t")
	must(holder.Exec(t.Context(), "BEGIN; LOCK s.t"))(t)
	b.configure(apply.Config{LockTimeout: time.Millisecond})
	match(t, "the problems", "55P03", problemsOf(b.apply(release(t, "{}")).Problems))
	must(holder.Exec(t.Context(), "ROLLBACK"))(t)
	b.configure(apply.Config{})
	b.converge(release(t, "{}"))
	b.holds("NOT " + midReads)
}

func TestADeletedLineStillExpiresUnderAdditiveMode(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	end := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	expires := `expires: "` + end.Format(time.RFC3339) + `"`
	b.converge(additive(release(t, "{roles: {ro: {member_of: {rw: {"+expires+"}}}}, grants: {g: {to: [ro], database: t, schemas: [s], access: read, "+expires+"}}}")))
	without := additive(release(t, "{}"))
	b.converge(without)
	b.holds("has_table_privilege('ro', 's.t', 'select') AND pg_has_role('ro', 'rw', 'member')")
	if status := must(b.engine.TerminateSessions(t.Context(), without, nil))(t); !status.Next.Equal(end) {
		t.Errorf("the agent would wake at %s, not %s", status.Next, end)
	}

	b.SQL("postgres", "UPDATE pgpillar.memory SET memory = replace(memory::text, '"+end.Format(time.RFC3339)+"', '2001-01-01T00:00:00Z')::json")
	must(b.engine.RevokeOnly(t.Context(), without))(t)
	b.holds("NOT has_table_privilege('ro', 's.t', 'select') AND NOT pg_has_role('ro', 'rw', 'member')")
}

func TestRetirementAndPasswords(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	users := release(t, "{roles: {ours: {login: true}, changed: {login: true}, byhand: {login: true}}}")
	with := func() bundle.Release {
		r := release(t, "{roles: {ours: {login: true}, changed: {login: true}, byhand: {login: true}}}")
		return withPassword(t, withPassword(t, r, "ours", "sesame"), "changed", "sesame")
	}
	b.converge(with())
	b.SQL("postgres", "ALTER ROLE byhand PASSWORD 'mine'; ALTER ROLE changed PASSWORD 'mine'")
	b.converge(users)
	if b.hasPassword("ours") || b.Login("changed", "mine") != nil {
		t.Error("deleting the lines must remove just the password that came from them")
	}

	b.converge(with())
	b.converge(release(t, "{}"))
	b.age(6)
	b.converge(release(t, "{}"))
	b.converge(users)
	if b.hasPassword("ours") || b.hasPassword("changed") || b.Login("byhand", "mine") != nil {
		t.Error("a revert within a week must restore just the password that was set by hand")
	}

	// With a run in between, and with none.
	for _, next := range []bundle.Release{release(t, "{}"), users} {
		b.converge(users)
		b.SQL("postgres", "ALTER ROLE byhand PASSWORD 'mine'")
		b.converge(release(t, "{}"))
		b.age(7)
		if b.converge(next); b.hasPassword("byhand") {
			t.Error("a password outlasts its user's retirement by a week")
		}
	}
	b.SQL("postgres", "ALTER ROLE byhand PASSWORD 'new'")
	if b.converge(users); b.Login("byhand", "new") != nil {
		t.Error("the name's new holder cannot keep a password")
	}

	b.converge(with())
	users.BrakeLimit = 1
	b.refused(users, "from 2 roles")
}

func TestNothingIsTakenOverWithoutConsent(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{roles: {mid: {}, fresh: {}}}")
	b.refused(r, "group.mid: USAGE on schema in t.*--adopt")
	b.holds("has_schema_privilege('mid', 's', 'usage') AND to_regrole('fresh') IS NULL")

	// Additive mode takes nothing, and so adopts nothing.
	must(b.engine.Apply(t.Context(), additive(r)))(t)
	b.refused(r, "group.mid")
	r.Adopt = bundle.Adoption{Reason: "it is ours", Addresses: []states.Address{{Type: states.TypeDatabase, Name: "t"}}}
	b.refused(r, "group.mid")
	b.drain()
	b.converge(r)
	b.holds("NOT has_schema_privilege('mid', 's', 'usage')")
	if events := only(b.drain(), audit.Overridden); len(events) != 1 || events[0].Data.Reason != "it is ours" {
		t.Errorf("the adoption gave %+v", events)
	}
}

func TestANewDatabaseIsClosedEvenIfItsRunDied(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.apply(release(t, "{databases: {fresh: {locale: no_SUCH}}}"))
	b.SQL("postgres", "CREATE DATABASE fresh")
	r := release(t, "{databases: {fresh: {}}}")
	b.converge(r)
	b.holds("NOT has_database_privilege('mid', 'fresh', 'connect')")
	b.SQL("postgres", "GRANT CONNECT ON DATABASE fresh TO PUBLIC")
	b.converge(r)
	b.holds("has_database_privilege('mid', 'fresh', 'connect')")

	b.SQL("postgres", "DROP DATABASE fresh")
	r.Recreate = b.plan(r).Recreates
	b.converge(r)
	b.holds("NOT has_database_privilege('mid', 'fresh', 'connect')")
}

func TestOIDsFromAnotherSystemAreNotBelieved(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{roles: {app: {}}}")
	b.converge(r)
	// As after a restore from a dump, where the OID is some other role's.
	b.SQL("postgres", `ALTER ROLE app RENAME TO stranger; UPDATE pgpillar.memory SET memory = jsonb_set(memory::jsonb, '{system}', '"1"')::json`)
	b.converge(r)
	b.holds("to_regrole('app') IS NOT NULL")
}

func TestAClonesLedgerIsTakenOver(t *testing.T) {
	t.Parallel()
	for _, mode := range []states.Mode{states.Enforce, states.Additive} {
		b := newBed(t)
		source := withPassword(t, issued(release(t, "{roles: {prod: {login: true}, shared: {login: true}, mid: {ensure: unmanaged}}}"), 9), "prod", "sesame")
		source.Orders.Leases = []states.Lease{{User: "mid", Role: "rw", Expires: time.Now().Add(time.Hour).UTC(), Since: time.Now().UTC()}}
		b.converge(source)
		b.SQL("postgres", "ALTER ROLE shared PASSWORD 'by-hand'; UPDATE pgpillar.state SET cluster = 'source'")
		waiting := b.SQL("postgres", "SELECT count(*) FROM pgpillar.outbox")

		r := issued(release(t, "{roles: {shared: {login: true}}}"), 1)
		r.Mode, r.BrakeLimit = mode, 0
		b.refused(r, `belongs to cluster "source".*--adopt`)
		r.Adopt.CloneOf = "source"
		b.converge(r)
		b.holds(`NOT pg_has_role('mid', 'rw', 'member') AND NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'prod')
			\c postgres
			(SELECT count(*) = ` + waiting + ` FROM pgpillar.source_event)`)
		if b.hasPassword("prod") || b.hasPassword("shared") {
			t.Errorf("%s: a password of the source's is left", mode)
		}
		if events := b.drain(); events[0].Number != 1 || events[0].Data.Generation != r.Generation.String() {
			t.Errorf("%s: the clone's events begin with %+v", mode, events[0])
		}
	}
}

func TestAServerOfTheFirstReleaseIsUpgraded(t *testing.T) {
	t.Parallel()
	b := &bed{Postgres: testbed.StartPostgres(t), t: t}
	b.SQL("postgres", fixture+"\\c postgres\n"+string(must(os.ReadFile("testdata/c4d7686.sql"))(t)))
	b.configure(apply.Config{})
	const same = `{roles: {app: {login: true}, quiet: {login: true}, outside: {login: true, ensure: unmanaged}, readers: {members: {outside: {}}}},
		databases: {shop: {schemas: {sales: {}}}}, grants: {everyone: {to: [public], database: shop, schemas: [sales], access: read}}}`
	r := withPassword(t, release(t, same), "app", "sesame")
	r.BrakeLimit = 0
	result := must(b.engine.Apply(t.Context(), r))(t)
	match(t, "the upgrade", `^ALTER ROLE "app" PASSWORD .*\nALTER ROLE "leaver" PASSWORD NULL\nALTER ROLE "dbas" NOSUPERUSER\nREVOKE "dbas" FROM "outside".*\n$`, sqlOf(result.Applied))
	match(t, "the warnings", "user.quiet: it has a password from an earlier version", strings.Join(result.Warnings, "\n"))
	if !b.hasPassword("byhand") || b.Login("quiet", "sesame") != nil {
		t.Error("the upgrade took a password that it had to leave")
	}
	if events := b.drain(); events[0].Number != 1 || events[22].Data.SQL != result.Applied[0].SQL {
		t.Errorf("the 22 waiting events do not come first: %+v", events)
	}

	b.converge(release(t, "{roles: {readers: {}}, databases: {shop: {}}}"))
	b.holds(`\c shop
		NOT pg_has_role('outside', 'readers', 'member') AND NOT has_schema_privilege('outside', 'sales', 'usage')
		has_database_privilege('outside', 'shop', 'connect')`)
	if b.hasPassword("app") || b.hasPassword("quiet") {
		t.Error("a password of the first release outlasts its user")
	}
}

func TestAGrantEndsAlsoInTheDatabaseThatMadeWayForAnother(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, reads))
	b.SQL("postgres", "ALTER DATABASE t RENAME TO old; CREATE DATABASE t TEMPLATE old")
	const mayRead = "SELECT has_table_privilege('ro', 's.t', 'select')"
	for _, step := range []struct{ state, want string }{{reads, "t"}, {reads, "t"}, {"{}", "f"}} {
		b.converge(release(t, step.state))
		if now, old := b.SQL("t", mayRead), b.SQL("old", mayRead); now != step.want || old != step.want {
			t.Errorf("under %s, ro reads in the new database: %s, and in the old one: %s", step.state, now, old)
		}
	}
}

func TestARevertDoesNotRecreateADatabaseThatWasDroppedByHand(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	with := release(t, "{databases: {shop: {}}}")
	b.converge(with)
	b.SQL("postgres", "DROP DATABASE shop")
	b.converge(release(t, "{}"))
	b.converge(release(t, "{}"))
	match(t, "the problems", "database.shop: it was dropped by hand", problemsOf(b.apply(with).Problems))
	b.holds("NOT EXISTS (SELECT FROM pg_database WHERE datname = 'shop')")

	t.Log("To declare it absent is to accept the drop.")
	b.converge(release(t, "{databases: {shop: {ensure: absent, deletable: true}}}"))
	b.converge(with)
}

func TestAnUndeclaredRoleStaysLockedUnderANewName(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE ROLE bob LOGIN")
	r := locking(release(t, "{}"), "bob")
	b.converge(r)
	for _, change := range []string{"ALTER ROLE bob RENAME TO kim; ALTER ROLE kim LOGIN", "ALTER ROLE kim LOGIN"} {
		b.SQL("postgres", change)
		b.converge(r)
		b.holds("NOT " + kimLogsIn)
	}
}

func TestAClonesUnmanagedRoleLosesTheSourcesPassword(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(withPassword(t, release(t, "{roles: {app: {login: true}}}"), "app", "prod"))
	b.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'prod'")
	r := release(t, "{roles: {app: {login: true, ensure: unmanaged}}}")
	r.Adopt.CloneOf = "prod"
	b.converge(r)
	if b.hasPassword("app") {
		t.Error("the source's password is still there")
	}
}
