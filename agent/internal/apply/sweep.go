package apply

import (
	"context"
	_ "embed" // For the SQL file.
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// replayGrace is how long after an expiry its revoke is waited for. Sessions that ended sooner could just come back.
const replayGrace = 2 * time.Second

var (
	//go:embed sweep.sql
	sweepSQL string
	//go:embed unswept.sql
	unsweptSQL string
)

// Sweep is the outcome of one look at this node's sessions.
type Sweep struct {
	wire.Obedience
	// Ended counts the sessions that were ended, by user.
	Ended map[string]int
	// Armed is for the next sweep: the expiries whose access this node has seen in force.
	Armed []states.Expiry
	// Overdue are the roles whose access should have ended and has not, as this node sees it.
	Overdue []string
	// Lagging says that the release has not reached this node.
	Lagging bool
	// Next is when the next expiry comes, or zero.
	Next time.Time
}

// Sweep ends the sessions on this node, leader or not, of users who are locked,
// retired or disabled, or whose access has expired. A session that has run SET
// ROLE outlives a revoke, and the leader cannot reach a replica's. It writes nothing.
func (e *Engine) Sweep(ctx context.Context, release wire.Release, armed []states.Expiry) (sweep Sweep, err error) {
	c, err := e.dial(ctx)
	if err != nil {
		return sweep, err
	}
	defer c.close()
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	now := time.Now()
	orders := c.orders(release, now)
	// Otherwise the leader is not going to do anything about a retired role, or a release that it lacks.
	observing := release.Mode == states.Observe
	active := !orders.Suspension.Active && !observing
	sweep.Lagging = active && c.head.Generation.Compare(release.Generation) < 0
	release.Desired = c.enforceable(release, now)
	doomed := targets{retired: !observing, awaitRetired: active && release.Mode != states.Additive}
	for _, expiry := range states.Expiries(release.Desired, orders) {
		if expiry.At.After(now) {
			if sweep.Armed = append(sweep.Armed, expiry); sweep.Next.IsZero() {
				sweep.Next = expiry.At
			}
		} else {
			doomed.past = append(doomed.past, expiry)
		}
	}
	// Under additive mode a line that was deleted early is in the ledger alone.
	if i := slices.IndexFunc(c.head.Expiries, now.Before); i >= 0 && !observing && (sweep.Next.IsZero() || c.head.Expiries[i].Before(sweep.Next)) {
		sweep.Next = c.head.Expiries[i]
	}
	if err := c.weigh(ctx, &doomed, &sweep, release.Desired.WithLogins(orders.Locked()), armed, now); err != nil {
		return sweep, fmt.Errorf("looking for access that has ended: %w", err)
	}
	drops := false
	for _, role := range release.Desired.Roles {
		drops = drops || role.Ensure == states.Absent && release.Mode != states.Additive && !observing
	}
	sweep.Ended = map[string]int{}
	var user string
	rows, _ := c.home.Query(ctx, sweepSQL, doomed.roles, doomed.nested, doomed.before, c.protected, drops) // ForEachRow has the error.
	_, err = pgx.ForEachRow(rows, []any{&user}, func() error {
		sweep.Ended[user]++
		return nil
	})
	return sweep, err
}

// targets are the sessions to end: those of each role, and of its members if nested, that began before an instant.
type targets struct {
	past []states.Expiry
	// retired adds the retired and disabled users, and awaitRetired counts those that can still log in as overdue.
	retired, awaitRetired bool

	roles  []string
	nested []bool
	before []time.Time
}

func (t *targets) add(role string, nested bool, before time.Time) {
	t.roles, t.nested, t.before = append(t.roles, role), append(t.nested, nested), append(t.before, before)
}

func (c *cluster) weigh(ctx context.Context, doomed *targets, sweep *Sweep, locked []string, armed []states.Expiry, now time.Time) error {
	var members, groups, shutOut []string
	var held []int
	var canLogIn map[string]bool
	for _, expiry := range doomed.past {
		members, groups = append(members, expiry.Member), append(groups, expiry.Group)
	}
	if c.head.Usable() && doomed.retired {
		err := c.home.QueryRow(ctx, "SELECT array(SELECT name FROM pgpillar.managed WHERE standing IN ('retired', 'disabled'))").Scan(&shutOut)
		if err != nil {
			return err
		}
	}
	// A locked name is not sent until it is known to exist, since the database's encoding may lack its letters.
	if err := c.home.QueryRow(ctx, unsweptSQL, members, groups, len(locked)+len(shutOut) > 0).Scan(&held, &canLogIn); err != nil {
		return err
	}
	for i, user := range slices.Concat(locked, shutOut) {
		login, exists := canLogIn[user]
		isLocked := i < len(locked)
		switch {
		case !exists && isLocked:
			sweep.Missing = append(sweep.Missing, user)
		case slices.Contains(c.protected, user):
			sweep.Protected = append(sweep.Protected, user)
		case exists && (isLocked || !login):
			doomed.add(user, false, never(now))
		}
		if login && (isLocked || doomed.awaitRetired) && !slices.Contains(c.protected, user) {
			sweep.Overdue = append(sweep.Overdue, user)
		}
	}
	doomed.addExpired(sweep, held, armed, now)
	return nil
}

// addExpired takes the places in past, from 1, of the memberships that are still held.
func (t *targets) addExpired(sweep *Sweep, held []int, armed []states.Expiry, now time.Time) {
	for i, expiry := range t.past {
		// An end that has been brought forward is armed as the later one was.
		wasArmed := slices.ContainsFunc(armed, func(e states.Expiry) bool { return e.Member == expiry.Member && e.Group == expiry.Group })
		fresh := now.Sub(expiry.At) < replayGrace
		switch {
		case slices.Contains(held, i+1), expiry.Group == "" && fresh:
			if sweep.Armed, sweep.Overdue = append(sweep.Armed, expiry), append(sweep.Overdue, expiry.Member); !fresh {
				t.add(expiry.Member, true, never(now))
			}
		case wasArmed && expiry.Group != "":
			t.add(expiry.Member, true, never(now))
		default:
			t.add(expiry.Member, expiry.Group != "", expiry.At)
		}
	}
}

// never is an instant that the server's clock, by which sessions begin, has not reached.
func never(now time.Time) time.Time { return now.Add(24 * time.Hour) }
