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
	// Overdue are the roles whose LOGIN or membership should have ended and has not, as this node sees it.
	Overdue []string
	// Locked are the roles that exist and are locked.
	Locked []string
	// Revived says that a retired or disabled user can log in.
	Revived bool
	// Lagging says that the release has not reached this node.
	Lagging bool
	// Next is when the next expiry comes, Resumes when a hold or suspension ends, and Again when more sessions must. Each may be zero.
	Next, Resumes, Again time.Time
	// Standby is true in recovery. OrdersVersion is empty where there is no ledger.
	Standby       bool
	OrdersVersion string
}

// Sweep ends the sessions on this node, leader or not, of users who are locked,
// retired or disabled, or whose access has expired. A session that has run SET
// ROLE outlives a revoke, and the leader cannot reach a replica's. It writes nothing.
func (e *Engine) Sweep(ctx context.Context, release wire.Release, armed []states.Expiry) (sweep Sweep, err error) {
	err = e.briefly(ctx, func(ctx context.Context, c *cluster, conn *pgx.Conn) (err error) {
		if release.Mode != states.Observe && release.Mode != "" || !c.orders(release, time.Now()).Latest().IsZero() {
			sweep, err = c.sweep(ctx, conn, release, armed)
		}
		sweep.Standby, sweep.OrdersVersion = c.standby, c.head.OrdersVersion
		return err
	})
	return sweep, err
}

func (c *cluster) sweep(ctx context.Context, conn *pgx.Conn, release wire.Release, armed []states.Expiry) (sweep Sweep, err error) {
	now := time.Now()
	orders := c.orders(release, now)
	sweep.Resumes = orders.Resumes(now)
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
	if err := c.weigh(ctx, conn, &doomed, &sweep, release.Desired.WithLogins(orders.Locked()), armed, now); err != nil {
		return sweep, fmt.Errorf("looking for access that has ended: %w", err)
	}
	drops := false
	for _, role := range release.Desired.Roles {
		drops = drops || role.Ensure == states.Absent && release.Mode != states.Additive && !observing
	}
	sweep.Ended = map[string]int{}
	var user string
	rows, _ := conn.Query(ctx, sweepSQL, doomed.roles, doomed.nested, doomed.before, c.protected, drops) // ForEachRow has the error.
	_, err = pgx.ForEachRow(rows, []any{&user}, func() error {
		sweep.Ended[user]++
		return nil
	})
	return sweep, err
}

// targets are the sessions to end: those of each role, and of its members if nested, that began before an instant.
type targets struct {
	past []states.Expiry
	// retired adds the retired and disabled users, and awaitRetired counts those that can still log in as revived.
	retired, awaitRetired bool

	roles  []string
	nested []bool
	before []time.Time
}

func (t *targets) add(role string, nested bool, before time.Time) {
	t.roles, t.nested, t.before = append(t.roles, role), append(t.nested, nested), append(t.before, before)
}

func (c *cluster) weigh(ctx context.Context, conn *pgx.Conn, doomed *targets, sweep *Sweep, locked []string, armed []states.Expiry, now time.Time) error {
	var members, groups, shutOut []string
	var held []int
	var canLogIn map[string]bool
	for _, expiry := range doomed.past {
		members, groups = append(members, expiry.Member), append(groups, expiry.Group)
	}
	if c.head.Usable() && doomed.retired {
		err := conn.QueryRow(ctx, "SELECT array(SELECT name FROM pgpillar.managed WHERE standing IN ('retired', 'disabled'))").Scan(&shutOut)
		if err != nil {
			return err
		}
	}
	// A locked name is not sent until it is known to exist, since the database's encoding may lack its letters.
	if err := conn.QueryRow(ctx, unsweptSQL, members, groups, len(locked)+len(shutOut) > 0).Scan(&held, &canLogIn); err != nil {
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
		case exists && isLocked:
			sweep.Locked = append(sweep.Locked, user)
			doomed.add(user, false, never(now))
		case exists && !login:
			doomed.add(user, false, never(now))
		}
		switch {
		case !login || slices.Contains(c.protected, user):
		case isLocked:
			sweep.Overdue = append(sweep.Overdue, user)
		case doomed.awaitRetired:
			sweep.Revived = true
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
		case expiry.Group == "" && fresh:
			sweep.Armed, sweep.Again = append(sweep.Armed, expiry), states.Sooner(sweep.Again, expiry.At.Add(replayGrace))
		case slices.Contains(held, i+1):
			sweep.Armed, sweep.Overdue = append(sweep.Armed, expiry), append(sweep.Overdue, expiry.Member)
			if !fresh {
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
