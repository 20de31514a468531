package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/schema"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const shopOwnerQuery = "SELECT datdba::regrole FROM pg_database WHERE datname = 'shop'"

func TestNothingIsTakenOverUntilItIsAdopted(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		r.pg.SQL("postgres", "CREATE ROLE app LOGIN CREATEDB PASSWORD 'by-hand'; CREATE ROLE founder; CREATE DATABASE shop OWNER founder")
		wantUnchanged := r.freeze()
		r.declare("users: {app: {password: {generate: true}}, fresh: {password: {generate: true}}}", "databases: {shop: {owner: fresh}}")
		r.run(3, "plan").Says(t, "user.app (", "its password", "database.shop (", "--adopt")
		r.run(3, "apply").Says(t, "user.app (", "database.shop (", "--adopt")
		if r.node != nil {
			wantIn(t, strings.Join(r.await("a", protocol.StateBlocked).Problems, "\n"), "user.app (", "--adopt")
			r.want(3, "override", "a", "--brake", "--reason", "another block")
		}
		if wantUnchanged(); r.vault.Get(appSecret) != nil || r.vault.Get("secret/pdb/a/fresh") != nil || len(r.recorded(audit.Overridden)) > 0 {
			t.Error("a blocked release has generated a password, or recorded an override")
		}

		r.adopt(0)
		r.wantSQL(shopOwnerQuery, "fresh")
		r.wantLogin("app", "by-hand", false)
		_, password := r.appLogin()
		r.wantLogin("app", password, true)

		t.Log("It is needed, and recorded, once.")
		r.run(0, "plan", "--detailed-exitcode")
		r.adopt(0)
		events := r.recorded(audit.Overridden)
		if len(events) != 1 || events[0].Data.Reason == "" {
			t.Fatalf("the overrides are %+v", events)
		}
		wantIn(t, events[0].Data.Message, "user.app", "database.shop")
		schema.Check(t, toJSON(events[0])+"\n")

		t.Log("It does not cover what comes later.")
		r.pg.SQL("postgres", "CREATE ROLE late LOGIN CREATEDB")
		r.declare("users: {app: {password: {generate: true}}, fresh: {password: {generate: true}}, late: {}}", "databases: {shop: {owner: fresh}}")
		r.run(3, "apply").Says(t, "user.late (")
		r.wantSQL("SELECT rolcreatedb FROM pg_roles WHERE rolname = 'late'", "t")
	})
}

func TestAnExistingPasswordBlocksOnlyIfItWouldChange(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		r.pg.SQL("postgres", "CREATE ROLE app LOGIN PASSWORD 'by-hand'")
		wantUnchanged := r.freeze()
		for _, password := range []string{"another", "{generate: true}", "{generate: true, overlap: true}"} {
			r.declare("users: {app: {password: " + password + "}}")
			r.run(3, "plan").Says(t, "user.app (")
			r.run(3, "apply").Says(t, "user.app (")
			r.run(0, "plan", "--rev", "main").Says(t, "warning: the release may take", "user.app (perhaps")
		}
		if wantUnchanged(); r.vault.Get(appSecret) != nil {
			t.Error("a blocked release has generated a password")
		}

		r.release("users: {app: {password: by-hand}}")
		if wantUnchanged(); len(r.recorded(audit.Overridden)) > 0 {
			t.Error("the right password took an override")
		}
		r.release("users: {app: {password: another}}")
		r.wantLogin("app", "another", true)
	})
}

func TestAnAdoptionDoesNotLiftTheBrake(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		var leavers []string
		for i := range 11 {
			leavers = append(leavers, fmt.Sprintf("u%d: {}", i))
		}
		r.release("users: {" + strings.Join(leavers, ", ") + "}")
		r.pg.SQL("postgres", "CREATE ROLE app LOGIN CREATEDB")
		wantUnchanged := r.freeze()
		r.declare("users: {app: {}}")
		r.adopt(3).Says(t, "the brake holds", "--adopt counts only for a release that follows at once")
		if r.node != nil {
			r.want(3, "override", "a", "--brake", "--reason", "they have left").Says(t, "user.app (", "together with --adopt")
		}
		wantUnchanged()

		if r.node != nil {
			r.want(0, "override", "a", "--adopt", "--brake", "--reason", "they have left")
		} else {
			r.run(0, "apply", "--override", "they have left")
		}
		r.wantSQL("SELECT string_agg(rolname, ' ') FROM pg_roles WHERE (rolcanlogin AND NOT rolcreatedb)", "app")
		if events := r.recorded(audit.Overridden); len(events) != 2 || events[0].Data.Reason != "they have left" || events[1].Data.Reason != "they have left" {
			t.Errorf("the overrides are %+v", events)
		}
	})
}

func TestAnObservedClusterNeedsNoAdoption(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		r.pg.SQL("postgres", "CREATE ROLE app LOGIN CREATEDB")
		wantUnchanged := r.freeze()
		r.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {mode: observe}}\n", "a.sls": sls("users: {app: {}}")})
		r.run(0, "apply").Says(t, "NOCREATEDB", "observe")
		r.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {}}\n"})
		r.run(3, "apply").Says(t, "user.app (")
		wantUnchanged()
	})
}

// clone makes a base backup of a server, and starts it as a primary.
func clone(source *testbed.Postgres) *testbed.Postgres {
	copied := source.StartStandby()
	copied.SQL("postgres", "SELECT pg_promote()")
	return copied
}

func TestACloneKeepsNothingOfItsSourcesAccess(t *testing.T) {
	t.Parallel()
	const (
		isClone = `this server's ledger belongs to cluster "a", not "b"; check the target and the connection`
		isLease = "SELECT pg_has_role('kim', 'readers', 'member')"
	)
	source := startMasterRoute(t)
	source.release("users: {app: {password: {generate: true}}, kim: {password: kims}}")
	source.repo.Commit(map[string]string{"b.sls": sls("users: {app: {password: {generate: true}}, kim: {}}")})
	// The source's generation gets ahead of any that b will have.
	for i := range 5 {
		source.release(fmt.Sprintf("users: {app: {password: {generate: true}}, kim: {password: kims}, only_a: {password: its, comment: v%d}}", i))
	}
	source.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "an incident")
	_, sourcePassword := source.appLogin()

	wantAdopted := func(r *route, whileBlocked func()) {
		t.Helper()
		wantUnchanged := r.freeze()
		r.wantSQL(isLease, "t")
		for _, command := range []string{"plan", "apply"} {
			if said := r.run(3, command).Stderr; !strings.Contains(said, "blocked: "+isClone) {
				t.Errorf("%s says:\n%s", command, said)
			}
		}
		whileBlocked()
		wantUnchanged()

		r.adopt(0)
		r.wantSQL(isLease, "f")
		r.wantSQL(loginsQuery, "app kim")
		r.wantSQL("SELECT string_agg(rolname, ' ') FROM pg_authid WHERE rolpassword IS NOT NULL AND rolname <> 'postgres'", "app")
		r.wantLogin("app", sourcePassword, false)
		_, password := r.appLogin()
		r.wantLogin("app", password, true)
		r.run(0, "plan", "--detailed-exitcode")
		events := r.recorded(audit.Overridden)
		wantIn(t, events[len(events)-1].Data.Message, `"a"`)
	}

	t.Log("Directly.")
	direct := source.directly("b", clone(source.pg))
	const eventsQuery = "SELECT count(*) FROM pgpillar.outbox"
	events := direct.pg.SQL("postgres", eventsQuery)
	wantAdopted(direct, func() {
		if direct.wantSQL(eventsQuery, events); source.vault.Get("secret/pdb/b/app") != nil {
			t.Error("a blocked release has generated a password")
		}
	})
	_, first := direct.appLogin()

	t.Log("As a new cluster of the master's.")
	b := source.directly("b", clone(source.pg))
	b.node = b.enrol("b", "pg.1", b.pg)
	b.node.start()
	wantIn(t, b.await("b", protocol.StateBlocked).Problems[0], isClone)
	wantAdopted(b, func() {})
	before := b.await("b", protocol.StateConverged)

	t.Log("In place of a cluster whose release stays the same, from a source that is suspended.")
	source.want(0, "suspend", "a", "--reason", "a freeze")
	b.node.agent.Stop()
	b.pg = clone(source.pg)
	b.node.configure(`dsn: .*`, "dsn: "+toJSON(b.pg.DSN("postgres")))
	b.node.start()
	testbed.Eventually(t, func() error {
		status := b.status("b")
		if status.State == protocol.StateConverged {
			t.Fatalf("the clone is converged: %+v", status)
		}
		if !strings.Contains(strings.Join(status.Problems, "\n"), "--adopt") {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	wantAdopted(b, func() {
		b.want(3, "access", "grant", "b", "app", "--role", "readers", "--for", "1h", "--reason", "test").Says(t, isClone)
		b.want(1, "secret", "rotate", "b", "app")
		b.master.Stop()
		b.start()
		b.await("b", protocol.StateBlocked)
	})
	if after := b.await("b", protocol.StateConverged); after.Generation == before.Generation || len(after.Orders.Leases) > 0 {
		t.Errorf("before the adoption %+v, and after it %+v", before, after)
	}
	if _, last := b.appLogin(); last != first {
		t.Error("the cluster's own password was replaced")
	}

	t.Log("An adoption does not reach the next clone, nor the source.")
	b.node.agent.Stop()
	b.pg = clone(source.pg)
	wantUnchanged := b.freeze()
	b.node.configure(`dsn: .*`, "dsn: "+toJSON(b.pg.DSN("postgres")))
	b.node.start()
	wantIn(t, strings.Join(b.await("b", protocol.StateFailed).Problems, "\n"), "--adopt")
	wantUnchanged()
	source.wantSQL(isLease, "t")
	source.wantLogin("app", sourcePassword, true)
}

func TestApprovalsNeitherAdoptNorRecreate(t *testing.T) {
	t.Parallel()
	const (
		billingDB = "  databases: {billing: {}}\n"
		canMake   = "SELECT rolcreatedb FROM pg_roles WHERE rolname = 'billing_app'"
		database  = "SELECT count(*) FROM pg_database WHERE datname = 'billing'"
	)
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	prod.SQL("postgres", "CREATE ROLE billing_app LOGIN CREATEDB")
	c.repo.CommitSigned(c.kim, map[string]string{"teams/billing/prod.sls": users("billing_app") + billingDB})
	c.want(3, "override", "prod", "--adopt", "--reason", "too soon").Says(t, "waiting for the approval", "follows at once")
	c.approve("sam", "sol", "lee")
	wantIn(t, c.await("prod", protocol.StateBlocked).Problems[0], "user.billing_app (")
	awaitSQL(t, prod.Postgres, canMake, "t")
	c.want(0, "override", "prod", "--adopt", "--reason", "it is approved")
	awaitSQL(t, prod.Postgres, canMake, "f")

	prod.SQL("postgres", "DROP DATABASE billing")
	c.repo.CommitSigned(c.kim, map[string]string{"teams/billing/prod.sls": users("billing_app", "billing_batch") + billingDB})
	c.approve("sam", "sol")
	c.approves("lee", 1, "prod").Says(t, "Your approval for prod is recorded", "database.billing")
	c.await("prod", protocol.StateFailed)
	prod.wantLogins("billing_app billing_batch")
	awaitSQL(t, prod.Postgres, database, "0")
}

func TestAnAdoptionKeepsToTheRollout(t *testing.T) {
	t.Parallel()
	f, a, b := startWaves(t, "clusters: {a: {}, b: {wave: 2}}\n")
	for _, n := range []*node{a, b} {
		n.SQL("postgres", "CREATE ROLE app LOGIN CREATEDB")
	}
	const canMake = "SELECT rolcreatedb FROM pg_roles WHERE rolname = 'app'"
	f.repo.Commit(map[string]string{"all.sls": users("base", "app")})
	f.await("a", protocol.StateBlocked)
	f.want(3, "override", "b", "--adopt", "--reason", "test").Says(t, "wave 2 waits for a")
	f.want(3, "override", "b", "--rollout", "--reason", "test").Says(t, "user.app (")
	awaitSQL(t, b.Postgres, canMake, "t")
	f.want(0, "override", "b", "--adopt", "--rollout", "--reason", "test")
	awaitSQL(t, b.Postgres, canMake, "f")
	awaitSQL(t, a.Postgres, canMake, "t")
}
