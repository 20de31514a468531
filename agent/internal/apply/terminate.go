package apply

import (
	"context"
	_ "embed" // For the SQL file.
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// replayGrace is how long to wait for the revoke after an expiry. A session that is terminated sooner could just reconnect.
const replayGrace = 2 * time.Second

var (
	//go:embed terminate.sql
	terminateSQL string
	//go:embed remaining.sql
	remainingSQL string
)

// SessionStatus is what TerminateSessions did and found on this node.
type SessionStatus struct {
	protocol.OrderResult
	// Ended counts the sessions that were ended, by user.
	Ended map[string]int
	// Cutoffs are only listed with Config.Pooled.
	Cutoffs []Cutoff
	// Armed is for the next call: the expiries whose access this node has seen active.
	Armed []states.Expiry
	// Overdue are the roles whose LOGIN or membership should have ended and has not, as this node sees it.
	Overdue []string
	// Locked are the roles that exist and are locked.
	Locked []string
	// Revived says that a retired or disabled user can log in.
	Revived bool
	// Lagging says that the release has not reached this node.
	Lagging bool
	// Next is the next expiry, Resumes the next end of a hold or suspension, and Again when to call again. Each may be zero.
	Next, Resumes, Again time.Time
	// Standby is true in recovery. OrdersVersion is empty where there is no ledger.
	Standby       bool
	OrdersVersion string
}

// TerminateSessions ends the sessions on this node, leader or not, of users who are locked,
// retired or disabled, or whose access has expired. A session that has run SET
// ROLE outlives a revoke, and the leader cannot reach a replica's. It writes nothing.
func (e *Engine) TerminateSessions(ctx context.Context, release bundle.Release, armed []states.Expiry) (status SessionStatus, err error) {
	err = e.withSharedSession(ctx, func(ctx context.Context, c *cluster, conn *pgx.Conn) (err error) {
		if release.Mode != states.Observe && release.Mode != "" || !c.orders(release, time.Now()).Latest().IsZero() {
			status, err = c.terminateSessions(ctx, conn, release, armed)
		}
		status.Standby, status.OrdersVersion = c.standby, c.head.OrdersVersion
		return err
	})
	return status, err
}

func (c *cluster) terminateSessions(ctx context.Context, conn *pgx.Conn, release bundle.Release, armed []states.Expiry) (terminateSessions SessionStatus, err error) {
	now := time.Now()
	orders := c.orders(release, now)
	terminateSessions.Resumes = orders.Resumes(now)
	// While suspended or observing, the leader retires no role and applies no release, so do not wait for that.
	observing := release.Mode == states.Observe
	active := !orders.Suspension.Active && !observing
	terminateSessions.Lagging = active && c.head.Generation.Compare(release.Generation) < 0
	release.Desired = c.enforceable(release, now)
	toEnd := targets{declared: release.Desired.Roles, retired: !observing, awaitRetired: active && release.Mode != states.Additive}
	for _, expiry := range states.Expiries(release.Desired, orders) {
		if expiry.At.After(now) {
			if terminateSessions.Armed = append(terminateSessions.Armed, expiry); terminateSessions.Next.IsZero() {
				terminateSessions.Next = expiry.At
			}
		} else {
			toEnd.past = append(toEnd.past, expiry)
		}
	}
	// Under additive mode a grant or membership that was deleted early is in the ledger alone.
	if i := slices.IndexFunc(c.head.Expiries, now.Before); i >= 0 && !observing && (terminateSessions.Next.IsZero() || c.head.Expiries[i].Before(terminateSessions.Next)) {
		terminateSessions.Next = c.head.Expiries[i]
	}
	if err := c.findTargets(ctx, conn, &toEnd, &terminateSessions, release.Desired.WithLogins(orders.Locked()), armed, now); err != nil {
		return terminateSessions, fmt.Errorf("looking for access that has ended: %w", err)
	}
	drops := false
	for _, role := range release.Desired.Roles {
		drops = drops || role.Ensure == states.Absent && release.Mode != states.Additive && !observing
	}
	terminateSessions.Ended = map[string]int{}
	var user string
	rows, _ := conn.Query(ctx, terminateSQL, toEnd.roles, toEnd.nested, toEnd.before, c.protected, drops) // ForEachRow has the error.
	_, err = pgx.ForEachRow(rows, []any{&user}, func() error {
		terminateSessions.Ended[user]++
		return nil
	})
	if err == nil && c.config.Pooled {
		terminateSessions.Cutoffs, err = c.listCutoffs(ctx, conn, toEnd, release.Desired, drops, now)
	}
	return terminateSessions, err
}

// targets are the sessions to end: those of each role, and of its members if nested, that began before an instant.
type targets struct {
	past []states.Expiry
	// declared finds a user that still waits for its new name.
	declared map[string]states.Role
	// retired adds the retired and disabled users, and awaitRetired counts those that can still log in as revived.
	retired, awaitRetired bool

	roles  []string
	nested []bool
	before []time.Time
	// once has the places, from 1, of those that the next call will not repeat.
	once []int
}

func (t *targets) add(role string, nested bool, before time.Time) {
	t.roles, t.nested, t.before = append(t.roles, role), append(t.nested, nested), append(t.before, before)
}

func (c *cluster) findTargets(ctx context.Context, conn *pgx.Conn, toEnd *targets, status *SessionStatus, locked []string, armed []states.Expiry, now time.Time) error {
	var members, groups, noLogin []string
	var held []int
	var canLogIn map[string]bool
	for _, expiry := range toEnd.past {
		members, groups = append(members, expiry.Member), append(groups, expiry.Group)
	}
	if c.head.Usable() && toEnd.retired {
		err := conn.QueryRow(ctx, "SELECT array(SELECT name FROM pgpillar.managed WHERE standing IN ('retired', 'disabled'))").Scan(&noLogin)
		if err != nil {
			return err
		}
	}
	// A locked name is not sent until it is known to exist, since the database's encoding may lack its letters.
	if err := conn.QueryRow(ctx, remainingSQL, members, groups, len(locked)+len(noLogin) > 0).Scan(&held, &canLogIn); err != nil {
		return err
	}
	for i, user := range slices.Concat(locked, noLogin) {
		if _, exists := canLogIn[user]; !exists {
			if _, waits := canLogIn[toEnd.declared[user].RenamedFrom]; waits {
				user = toEnd.declared[user].RenamedFrom
			}
		}
		login, exists := canLogIn[user]
		isLocked := i < len(locked)
		switch {
		case !exists && isLocked:
			status.Missing = append(status.Missing, user)
		case slices.Contains(c.protected, user):
			status.Protected = append(status.Protected, user)
		case exists && isLocked:
			status.Locked = append(status.Locked, user)
			toEnd.add(user, false, farFuture(now))
		case exists && !login:
			toEnd.add(user, false, farFuture(now))
		}
		switch {
		case !login || slices.Contains(c.protected, user):
		case isLocked:
			status.Overdue = append(status.Overdue, user)
		case toEnd.awaitRetired:
			status.Revived = true
		}
	}
	toEnd.addExpired(status, held, armed, now)
	return nil
}

// addExpired takes the places in past, from 1, of the memberships that are still held.
func (t *targets) addExpired(status *SessionStatus, held []int, armed []states.Expiry, now time.Time) {
	for i, expiry := range t.past {
		// An expiry that was moved earlier counts as armed if the later one was.
		wasArmed := slices.ContainsFunc(armed, func(e states.Expiry) bool { return e.Member == expiry.Member && e.Group == expiry.Group })
		fresh := now.Sub(expiry.At) < replayGrace
		switch {
		case expiry.Group == "" && fresh:
			status.Armed, status.Again = append(status.Armed, expiry), states.Sooner(status.Again, expiry.At.Add(replayGrace))
		case slices.Contains(held, i+1):
			status.Armed, status.Overdue = append(status.Armed, expiry), append(status.Overdue, expiry.Member)
			if !fresh {
				t.add(expiry.Member, true, farFuture(now))
			}
		case wasArmed && expiry.Group != "":
			t.add(expiry.Member, true, farFuture(now))
			t.once = append(t.once, len(t.roles))
		default:
			t.add(expiry.Member, expiry.Group != "", expiry.At)
		}
	}
}

// farFuture is later than the start of any session, even if the server's clock is ahead.
func farFuture(now time.Time) time.Time { return now.Add(24 * time.Hour) }
