package apply_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
)

func TestALedgerOfFormat2OpensWhole(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", string(must(os.ReadFile("testdata/ledger-2.sql"))(t)))
	r := release(t, "{}")
	if plan := sqlOf(b.plan(r).Steps); !strings.Contains(plan, `"leaver" NOLOGIN`) {
		t.Errorf("the plan is:\n%s", plan)
	}
	b.converge(r)
	b.holds("(SELECT count(*) = 0 FROM pg_roles WHERE rolcanlogin AND NOT rolsuper)")
	if format := b.SQL("postgres", "SELECT format FROM pgpillar.state"); strings.TrimSpace(format) != "3" {
		t.Errorf("the ledger has format %s", format)
	}
	if server := must(b.engine.Probe(t.Context()))(t); server.Generation != (bundle.Generation{Epoch: 7, Counter: 3}) {
		t.Errorf("the generation is %s", server.Generation)
	}
	events := b.drain()
	if settled := events[1]; events[0].ID != "waiting" || settled.Data.Supersedes != "cut-off" || settled.Data.Outcome != audit.Succeeded || settled.Number != 42 {
		t.Errorf("the events are %+v", events[:2])
	}
	if times := must(b.engine.PasswordTimes(t.Context()))(t); len(times) != 1 {
		t.Errorf("the password times are %v", times)
	}
}

func TestNothingCommitsOnceTheNodeHasStoppedLeading(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, "{}"))
	watcher := b.Connect("postgres")
	// It stops leading between a transaction's statements and its commit.
	b.configure(apply.Config{Leads: func(ctx context.Context) error {
		var open bool
		err := watcher.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE query LIKE 'CREATE ROLE%')").Scan(&open)
		if open {
			return errors.New("Patroni is silent")
		}
		return err
	}})
	r := release(t, "{roles: {late: {}}}")
	if _, err := b.engine.Apply(t.Context(), r); !errors.Is(err, apply.ErrNotPrimary) || !strings.Contains(err.Error(), "Patroni is silent") {
		t.Fatalf("the apply gave %v", err)
	}
	b.holds("to_regrole('late') IS NULL")
}

func TestADropIsForOneClusterOnly(t *testing.T) {
	t.Parallel()
	first, anew := newBed(t), newBed(t)
	r := release(t, "{databases: {t: {ensure: absent, deletable: true}}}")
	r.Destroy = append(r.Destroy, first.plan(r).Steps[0].Destroys)
	if other := anew.plan(r).Steps[0].Destroys; other.OID != r.Destroy[0].OID {
		t.Fatalf("two new clusters gave the OIDs %v and %v", other, r.Destroy)
	}
	if result := must(anew.engine.Apply(t.Context(), r))(t); len(result.Applied) > 0 || len(result.Problems) != 1 {
		t.Errorf("a release for another system gave %+v", result)
	}
}
