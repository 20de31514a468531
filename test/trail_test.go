package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/internal/schema"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func awaitSaid(t *testing.T, say func() string, part string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if said := say(); !strings.Contains(said, part) {
			return fmt.Errorf("no %q in: %s", part, said)
		}
		return nil
	})
}

// grow commits one more user for the cluster a, and waits for its event.
func (f *fleet) grow(names ...string) {
	f.t.Helper()
	f.repo.Commit(map[string]string{"a.sls": users(append([]string{"only_a"}, names...)...)})
	f.await("a", protocol.StateConverged)
	f.awaitEvent(audit.StatementExecuted, names[len(names)-1])
}

const backlogQuery = "SELECT count(*) FROM pgpillar.outbox"

func (f *fleet) wantEachEventOnce() {
	f.t.Helper()
	seen := map[string]bool{}
	for _, event := range f.events(func(audit.Event) bool { return true }) {
		if seen[event.ID] {
			f.t.Errorf("the trail holds twice: %+v", event)
		}
		seen[event.ID] = true
	}
}

func TestVerifyTellsAFailoverFromTampering(t *testing.T) {
	t.Parallel()
	f, old, replica := startPair(t, "{}", users("only_a"))
	f.master.Stop()
	f.configure("poll_interval: 100ms", "poll_interval: 100ms\naudit: {retention: 8760h}")
	f.start()
	awaitSQL(t, replica.Postgres, backlogQuery, "0")

	t.Log("The replica hears nothing of a change that the trail records.")
	replica.cutOffFrom(old)
	f.grow("lost")
	if status := f.status("a"); status.Replicated != 0 || status.Leader != "pg.1" || status.Timeline != 1 {
		t.Errorf("before the failover, the status is %+v", status)
	}
	old.agent.Stop()
	replica.takeOverFrom(old)
	if status := f.await("a", protocol.StateConverged); status.Leader != "pg.2" || status.Timeline != 2 {
		t.Errorf("after the failover, the status is %+v", status)
	}
	replica.wantLogins("lost only_a")
	awaitSQL(t, replica.Postgres, backlogQuery, "0")
	f.want(0, "audit", "verify").Says(t, "lost_tail", "The trail is intact")

	t.Log("A superuser removes the event of a change while the master is away.")
	f.master.Stop()
	replica.SQL("postgres", "ALTER ROLE lost CREATEDB")
	replica.restartEager()
	awaitSQL(t, replica.Postgres, backlogQuery, "2")
	replica.SQL("postgres", "DELETE FROM pgpillar.outbox")
	f.start()
	f.await("a", protocol.StateConverged)
	f.want(1, "audit", "verify").Says(t, "missing", "which the trail does not hold", "DAMAGED")
	f.grow("lost", "later")
	f.want(1, "audit", "verify").Says(t, "are missing")
}

func TestTheTrailIsFilteredOnlyByWhatExists(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	f.addNode("a")
	f.grow("kim", "only_kim")
	count := func(flags ...string) int {
		return strings.Count(f.want(0, append([]string{"audit", "list", "--format", "json"}, flags...)...).Stdout, "\n")
	}
	for want, filters := range map[int][][]string{
		0: {{"--until", "1h"}, {"--since", "2999-01-01"}, {"--cluster", "b*"}, {"--type", "key.rollover"}},
		1: {{"--role", "kim"}, {"--actor", "admin"}, {"--type", "statement", "--last", "1"}},
		3: {{"--type", "statement", "--since", "1d", "--cluster", "a"}, {"--role", "*kim", "--role", "only_a"}},
	} {
		for _, filter := range filters {
			if got := count(filter...); got != want {
				t.Errorf("%q gives %d events, want %d", filter, got, want)
			}
		}
	}
	for want, filter := range map[string][]string{
		`did you mean "statement"?`:   {"--type", "statemet"},
		`"typo" matches no cluster`:   {"--cluster", "a", "--cluster", "typo"},
		`--actor "nobody" matches no`: {"--actor", "nobody"},
		`--role "kym" matches no`:     {"--role", "kym"},
		"earlier than --until":        {"--since", "1h", "--until", "2h"},
	} {
		result := f.want(1, append([]string{"audit", "list"}, filter...)...)
		if result.Says(t, want); result.Stdout != "" {
			t.Errorf("%q printed events:\n%s", filter, result)
		}
	}
	f.want(1, "audit", "tail", "--type", "statemet").Says(t, "matches no type")
	f.want(0, "audit", "list", "--cluster", "b.eu").Says(t, "no such event")
}

func TestAnExportIsVerifiedWithNoMaster(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	f.addNode("a")
	f.grow("kim", "only_kim")
	export := f.want(0, "audit", "list", "--format", "json").Stdout
	schema.Check(t, export)
	lines := slices.Collect(strings.Lines(export))
	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"user.kim"`) })
	for want, text := range map[string]string{
		"No damage": "\uFEFF" + strings.ReplaceAll(export, "\n", "\r\n") + lines[at],
		"missing":   strings.Replace(export, lines[at], "", 1),
		"altered":   strings.Replace(export, `"user.kim"`, `"user.lee"`, 1),
		"reordered": strings.Replace(export, lines[at], "", 1) + lines[at],
	} {
		file := filepath.Join(t.TempDir(), "export")
		testbed.WriteFile(t, file, text)
		cli.Want(t, map[bool]int{true: 0, false: 1}[want == "No damage"], "audit", "verify", "--file", file).Says(t, want)
	}

	t.Log("A part of the trail is neither damaged nor called intact.")
	f.issue("operator/kim")
	f.grow("kim", "only_kim", "lee")
	own := func(line string) bool { return strings.Contains(line, audit.ClusterSource("a")) }
	for want, text := range map[string]string{
		"as in an export of some clusters": f.want(0, "audit", "list", "--cluster", "a", "--format", "json").Stdout,
		"the file has no event from it":    strings.Join(slices.DeleteFunc(lines, own), ""),
	} {
		file := testbed.WriteFile(t, filepath.Join(t.TempDir(), "export"), text)
		result := cli.Want(t, 0, "audit", "verify", "--file", file)
		if result.Says(t, want, "Not checked:", "a whole cluster"); strings.Contains(result.Stdout, "intact") {
			t.Errorf("a part is called intact:\n%s", result)
		}
		cli.Want(t, 0, "audit", "verify", "--file", file, "--format", "json").Says(t, `"damaged":0`, `"checked":["`, `"not_checked":["`, `"sources":{"`)
	}
}

func TestChangesStopWhenTheirEventsHaveNoRoom(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoClusters())
	f.configure("poll_interval: 100ms", "poll_interval: 100ms\naudit: {max_events_per_source: 40}")
	f.start()
	a := f.addNode("a")
	a.configure("interval: 1h", "audit_backlog: 2\ninterval: 1h")
	a.restartEager()
	names := make([]string, 40)
	for i := range names {
		names[i] = fmt.Sprint("user", i)
	}
	f.grow(names...)

	t.Log("The master releases nothing more. The agent repairs until its own limit.")
	f.repo.Commit(map[string]string{"a.sls": users(append(names, "only_a", "late")...)})
	wantIn(t, toJSON(f.await("a", protocol.StateRefused).Problems), "the audit trail is full", "audit.max_events_per_source")
	const creators = "SELECT count(*) FROM pg_roles WHERE rolcreatedb AND NOT rolsuper"
	a.SQL("postgres", "ALTER ROLE user1 CREATEDB")
	awaitSaid(t, func() string { return toJSON(f.status("a").Problems) }, "only expiry and locks are carried out")
	f.want(1, "doctor", "a").Says(t, "failed   backlog", "failed   trail", "failed   release")
	a.SQL("postgres", "ALTER ROLE user2 CREATEDB")
	f.want(0, "access", "lock", "a", "user3")
	awaitSQL(t, a.Postgres, creators, "1")

	f.master.Stop()
	f.configure("source: 40", "source: 4000")
	f.start()
	f.await("a", protocol.StateConverged)
	awaitSQL(t, a.Postgres, creators, "0")
	for _, change := range []string{`"user1" NOCREATEDB`, `"user2" NOCREATEDB`, `"user3" NOLOGIN`, "late"} {
		f.awaitEvent(audit.StatementExecuted, change)
	}
	f.want(0, "audit", "verify")
}

func TestEventsThatAreSentAgainAreStoredOnce(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	awaitSQL(t, a.Postgres, backlogQuery, "0")
	a.SQL("postgres", `SET search_path = public; CREATE TABLE sent (LIKE pgpillar.outbox);
		CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.sent SELECT old.*; RETURN old; END';
		CREATE TRIGGER keep BEFORE DELETE ON pgpillar.outbox FOR EACH ROW EXECUTE FUNCTION keep()`)
	f.grow("first")
	f.grow("first", "second")
	awaitSQL(t, a.Postgres, backlogQuery, "0")

	// A restart leaves the master nothing in memory to know them by, and no event carries an id for the broker's window.
	f.master.Stop()
	a.SQL("postgres", "INSERT INTO pgpillar.outbox (event) SELECT event FROM sent ORDER BY id LIMIT 3")
	f.start()
	f.grow("first", "second", "third")
	f.wantEachEventOnce()
	f.want(0, "audit", "verify")
}

func TestAServerThatWasMadeAnewOrWentBackIsReported(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	copied := a.StartStandby()
	copied.SQL("postgres", "SELECT pg_promote()")
	f.grow("later")
	for _, next := range []struct {
		server *testbed.Postgres
		notice string
	}{{copied, "gone back in time"}, {testbed.StartPostgres(t), "initialised anew"}} {
		a.agent.Stop()
		a.configure(`dsn: .*`, fmt.Sprintf("dsn: %q", next.server.DSN("postgres")))
		a.Postgres = next.server
		a.start()
		f.awaitEvent(audit.ClusterRestored, next.notice)
		wantIn(t, toJSON(f.await("a", protocol.StateConverged).Notices), next.notice)
		a.wantLogins("later only_a")
	}
}
