package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// In a round a membership, a lease and a grant end and a user is locked, in this order and one step apart.
const (
	emergencyRounds = 7
	trialLeases     = 3
	step            = 500 * time.Millisecond
	roundLength     = 4 * step
	// askPause is the time between two questions to the server, and so the error of each figure.
	askPause = 5 * time.Millisecond
	// invalidAuthorization is the SQLSTATE of NOLOGIN. A wrong password has another.
	invalidAuthorization = "28000"
)

// roundTimes are the table's columns.
type roundTimes [5]time.Duration

const (
	loginRefused = iota
	lockDone
	leaseEnded
	membershipExpired
	grantExpired
)

// emergency is one cluster, with users of its own for each round.
type emergency struct {
	*liveMaster
	condition
	repo  *testbed.GitRepo
	pg    *testbed.Postgres
	lines pillarLines
}

func startEmergency(b *testing.B, c condition) *emergency {
	e := &emergency{condition: c, repo: testbed.NewGitRepo(b), pg: testbed.StartPostgres(b, "fsync=on")}
	e.lines = c.extra.with(databases([]string{"shop"})).with(pillarLines{users: numbered("trial%d: {}", trialLeases)})
	for _, user := range []string{"locked%d: {password: sesame}", "lessee%d: {}", "grantee%d: {}"} {
		e.lines.users = append(e.lines.users, numbered(user, emergencyRounds)...)
	}
	e.repo.Commit(map[string]string{"fleet.yaml": "clusters: {shop: }\n", "top.sls": "base: {shop: [shop]}\n", "shop.sls": e.lines.String()})
	e.liveMaster = startLiveMaster(b, e.repo, testbed.NewGPGKey(b, "cv25519"))
	agent := e.startAgent("shop", e.pg, "--standalone")
	// Many databases can take longer to create than one wait lasts.
	for i := 0; i < len(e.lines.databases); i += 20 {
		e.awaitTrue(fmt.Sprint("SELECT count(*) > ", i, " FROM pg_database"))
	}
	awaitApplies(b, 1, agent)
	e.checkConverged(1)
	e.pg.SQL("shop", "CREATE TABLE public.orders ()")
	return e
}

func (e *emergency) commit(more pillarLines) {
	e.lines = e.lines.with(more)
	e.repo.Commit(map[string]string{"shop.sls": e.lines.String()})
	e.fetch()
}

func (e *emergency) awaitTrue(query string) {
	testbed.Eventually(e.b, func() error {
		if e.pg.SQL("postgres", query) != "t" {
			return errors.New("not true: " + query)
		}
		return nil
	})
}

func (e *emergency) accessArgs(args ...string) []string {
	return append(append([]string{"access"}, args...), "--reason", "benchmark", "--format", "json", "--config", filepath.Join(e.dir, "operator.yaml"))
}

func (e *emergency) lease(user string, length time.Duration) (end time.Time) {
	var outcome protocol.OrderOutcome
	result := cli.Want(e.b, 0, e.accessArgs("grant", "shop", user, "--role", "oncall", "--for", length.Round(time.Millisecond).String())...)
	if err := json.Unmarshal([]byte(result.Stdout), &outcome); err != nil {
		e.b.Fatal(err)
	}
	return outcome.Lease.Expires
}

// arm gives all that is to end. That takes an apply for each lease, so trial leases tell how far off the first round must be.
func (e *emergency) arm() (starts, leaseEnds []time.Time) {
	var trials []time.Duration
	for _, user := range numbered("trial%d", trialLeases) {
		trials = append(trials, timed(func() { e.lease(user, time.Hour) }))
	}
	cost := median(trials)
	e.b.Logf("giving a lease takes %s", trials)
	first := time.Now().Add((emergencyRounds+1)*cost*3/2 + 4*roundLength).Truncate(time.Second)
	var lines pillarLines
	for round := range emergencyRounds {
		start := first.Add(time.Duration(round) * roundLength).UTC()
		starts = append(starts, start)
		lines.users = append(lines.users, fmt.Sprintf("member%d: {member_of: {oncall: {expires: %s}}}", round, start.Format(time.RFC3339)))
		for _, database := range append([]string{"shop"}, e.stuck...) {
			lines.grants = append(lines.grants, fmt.Sprintf("%s_%d: {to: grantee%[2]d, database: %[1]s, schemas: public, access: read, expires: %[3]s}",
				database, round, start.Add(2*step).Format(time.RFC3339)))
		}
	}
	e.commit(lines)
	e.awaitTrue("SELECT to_regrole('member0') IS NOT NULL")
	e.checkConverged(1)
	for round, start := range starts {
		leaseEnds = append(leaseEnds, e.lease(fmt.Sprint("lessee", round), time.Until(start.Add(step))))
	}
	return starts, leaseEnds
}

// measure gives the rounds through which the condition held. One that is late does not put off the next.
func (e *emergency) measure() (kept []roundTimes) {
	starts, leaseEnds := e.arm()
	time.Sleep(time.Until(starts[0].Add(-roundLength)))
	holds := func() bool { return true }
	if e.begin != nil {
		holds = e.begin(e)
	}
	began := time.Now()
	times, rounds := make([]roundTimes, emergencyRounds), make([]errgroup.Group, emergencyRounds)
	for round, start := range starts {
		if start.Add(-step).After(began) {
			e.schedule(&rounds[round], &times[round], round, start, leaseEnds[round])
		}
	}
	for round := range rounds {
		if err := rounds[round].Wait(); err != nil {
			e.b.Errorf("round %d: %v", round, err)
		} else if times[round] != (roundTimes{}) && holds() {
			kept = append(kept, times[round])
		}
	}
	if len(kept) == 0 {
		e.b.Fatal("the condition held through no round")
	}
	return kept
}

func (e *emergency) schedule(group *errgroup.Group, times *roundTimes, round int, start, leaseEnd time.Time) {
	expect := func(column int, end time.Time, query string) {
		group.Go(func() (err error) {
			times[column], err = e.timeExpiry(end, fmt.Sprintf(query, round))
			return err
		})
	}
	expect(membershipExpired, start, "SELECT pg_has_role('member%d', 'oncall', 'member')")
	expect(leaseEnded, leaseEnd, "SELECT pg_has_role('lessee%d', 'oncall', 'member')")
	expect(grantExpired, start.Add(2*step), "SELECT has_table_privilege('grantee%d', 'public.orders', 'select')")
	group.Go(func() (err error) {
		times[loginRefused], times[lockDone], err = e.timeLock(start.Add(3*step), fmt.Sprint("locked", round))
		return err
	})
}

// timeExpiry takes a query that is true while the access lasts.
func (e *emergency) timeExpiry(end time.Time, query string) (time.Duration, error) {
	ctx := e.b.Context()
	time.Sleep(time.Until(end.Add(-step)))
	conn, err := pgx.Connect(ctx, e.pg.DSN("shop"))
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	lasts := func() (yes bool, err error) {
		err = conn.QueryRow(ctx, query).Scan(&yes)
		return yes, err
	}
	if yes, err := lasts(); err != nil || !yes {
		return 0, errors.Join(err, errors.New("not true before its end: "+query))
	}
	time.Sleep(time.Until(end))
	return timeWhile(end, lasts)
}

// timeLock locks a user who has a session.
func (e *emergency) timeLock(at time.Time, user string) (refused, done time.Duration, err error) {
	ctx, dsn := e.b.Context(), e.pg.DSN("postgres")+" password=sesame user="+user
	time.Sleep(time.Until(at.Add(-step)))
	session, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return 0, 0, err
	}
	defer session.Close(ctx)
	time.Sleep(time.Until(at))

	var command errgroup.Group
	start := time.Now()
	command.Go(func() error {
		output, err := exec.CommandContext(ctx, "pgpillar", e.accessArgs("lock", "shop", user)...).CombinedOutput()
		if done = time.Since(start); err != nil {
			return fmt.Errorf("access lock: %w: %s", err, output)
		}
		return nil
	})
	refused, err = timeWhile(start, func() (bool, error) {
		conn, err := pgx.Connect(ctx, dsn)
		if err == nil {
			conn.Close(ctx)
		}
		// Any other error is a login that the lock has cut off, and the next one tells.
		var refusal *pgconn.PgError
		return !errors.As(err, &refusal) || refusal.Code != invalidAuthorization, nil
	})
	if err = errors.Join(err, command.Wait()); err == nil && session.Ping(ctx) == nil {
		err = errors.New(user + " is locked, and still has a session")
	}
	return refused, done, err
}

func timeWhile(start time.Time, lasts func() (bool, error)) (time.Duration, error) {
	for ; time.Since(start) < time.Minute; time.Sleep(askPause) {
		if yes, err := lasts(); err != nil || !yes {
			return time.Since(start), err
		}
	}
	return 0, errors.New("the access still lasts after a minute")
}
