package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/orders"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/states"
)

var (
	errNoSuchUser   = errors.New("the current release has no such user")
	errNotGenerated = errors.New("only a generated password is rotated; change this one where it is kept, or write `password: {generate: true}`")
)

// Releases is what a rotation needs to know of a cluster's releases.
type Releases interface {
	// Current is nil for a cluster that has never had a release.
	Current(ctx context.Context, cluster string) (*release.Candidate, error)
	PasswordHistory(cluster string) release.History
	CheckNotShared(ctx context.Context, candidate *release.Candidate, user string) error
	// Gone tells whether the cluster has left the fleet.
	Gone(cluster string) bool
	Wake(cluster string)
}

// Session keeps everything else from changing a cluster's release.
type Session interface {
	// Refresh brings the current release up to date with Vault, delivers it, and returns it.
	Refresh(ctx context.Context) (bundle.Release, error)
	Close()
}

// Secrets reads generated passwords.
type Secrets interface {
	Rotation(ctx context.Context, c *release.Candidate, user string, history release.History) (release.Rotation, error)
	// Progress gives, by user, what the last reading of a cluster's secrets found.
	Progress(cluster string) map[string]release.Progress
}

// Driver carries out rotations, on their schedule and when an operator asks.
type Driver struct {
	Releases Releases
	Open     func(ctx context.Context, cluster string) (Session, error)
	Secrets  Secrets
	Agents   *agents.Directory
	Orders   *orders.Book
	Trail    trail.Recorder
	Workers  *daemon.Workers
	Log      *slog.Logger
	// MaxInterval is the longest time between two looks at a cluster's rotations.
	MaxInterval time.Duration

	// schedules maps a cluster's name to its *schedule.
	schedules sync.Map
}

// status is where a rotation has stopped. wait is nil if it is not due.
type status struct {
	release.Progress
	wait error
}

func (s status) String() string {
	text := map[secrets.RotationStep]string{
		secrets.RotationDone:     "it is due",
		secrets.RotationPending:  "the new password is not published yet",
		secrets.RotationDraining: fmt.Sprintf("%s is published, and %s still works", s.Login, s.Old),
		secrets.RotationClosing:  fmt.Sprintf("%s is published, and the old password is being withdrawn", s.Login),
	}[s.Step]
	switch {
	case s.wait != nil:
		return text + ": " + s.wait.Error()
	case s.Step == secrets.RotationDraining:
		return text + " until at least " + s.Due.UTC().Format(time.RFC3339)
	}
	return text
}

// read goes by the current release, whatever has become of the latest commit.
func (d *Driver) read(ctx context.Context, cluster, user string) (none release.Rotation, _ error) {
	current, err := d.Releases.Current(ctx, cluster)
	if err != nil || current == nil {
		return none, cmp.Or(err, errNoSuchUser)
	}
	switch role := current.Desired.Roles[user]; {
	case !role.Login:
		return none, errNoSuchUser
	case role.LoginOf != "":
		return none, fmt.Errorf("%q is a login of %q; name that user", user, role.LoginOf)
	case current.Passwords[user].Kind != pillar.SecretGenerate:
		return none, errNotGenerated
	case current.Cluster.Mode == states.Observe:
		return none, release.ErrObserved
	}
	return d.Secrets.Rotation(ctx, current, user, d.Releases.PasswordHistory(cluster))
}

// advance takes each user's rotation as far as it can go. It works in rounds, so that one release serves a step of all of them.
func (d *Driver) advance(ctx context.Context, cluster string, session Session, users ...string) map[string]status {
	stopped := map[string]status{}
	for len(users) > 0 {
		// Vault is read first, so that the round's release is not older than what is acted on.
		rotations := map[string]release.Rotation{}
		for _, user := range users {
			if r, err := d.read(ctx, cluster, user); err == nil {
				rotations[user] = r
			} else {
				stopped[user] = status{d.Secrets.Progress(cluster)[user], err}
			}
		}
		observed, err := d.observe(ctx, cluster, session)
		users = nil
		for _, user := range slices.Sorted(maps.Keys(rotations)) {
			r, at := rotations[user], status{rotations[user].Progress(), err}
			_, moved := stopped[user]
			due := !at.Due.IsZero() && !at.Due.After(time.Now())
			switch {
			case !due, moved && r.Step == secrets.RotationDone: // One that has just ended is not followed by another.
				at.wait = nil
			case err == nil:
				if at.wait = d.step(ctx, observed, r, Next); at.wait == nil {
					users = append(users, user)
				}
			}
			stopped[user] = at
		}
	}
	return stopped
}

// step carries out the move that decide gives, or returns what that waits for.
func (d *Driver) step(ctx context.Context, o *observer, r release.Rotation, decide func(release.Rotation, Observed) (Move, error)) error {
	move, err := decide(r, o)
	if err != nil {
		return err
	}
	if move.Begin != "" {
		if err = r.Vault.Begin(ctx, move.Begin); err == nil {
			d.Trail.RecordOrLog(ctx, event(audit.PasswordPending, o.sent, r, move.Begin))
		}
		return err
	}
	// Every node ends the sessions from before this time, even a node that hears of it much later.
	for _, login := range move.CutOff {
		if r.Cutoffs == nil {
			r.Cutoffs = map[string]time.Time{}
		}
		r.Cutoffs[login] = time.Now().UTC()
	}
	var events []audit.Event
	if move.Publish {
		r.Behind, r.Published = move.Behind, time.Now().UTC()
		if err := r.Vault.Publish(ctx); err != nil {
			return err
		}
		d.Log.Info("password rotated", "cluster", o.sent.Cluster, "user", r.User, "login", r.To)
		events = append(events, event(audit.PasswordRotated, o.sent, r, r.To))
	}
	for _, old := range move.Retired {
		events = append(events, event(audit.PasswordRetired, o.sent, r, old))
	}
	// The events come before the record moves on, so that a crash can repeat them and cannot lose them.
	if err := d.Trail.RecordAll(ctx, events); err != nil {
		return err
	}
	return r.Vault.Advance(ctx, move.To)
}

func event(kind audit.Type, sent bundle.Release, r release.Rotation, login string) audit.Event {
	data := audit.Data{
		Actor: audit.MasterActor, Trigger: audit.BySchedule, Outcome: audit.Succeeded, Cluster: sent.Cluster,
		Commit: sent.Commit, Generation: sent.Generation.String(), Role: login, Reason: r.Reason,
	}
	if r.Actor != "" {
		data.Actor, data.Trigger = r.Actor, audit.ByOperator
	}
	if r.Urgent {
		data.Message = "with --now"
	}
	return audit.New(audit.MasterSource, kind, states.Address{Type: states.TypeUser, Name: r.User}.String(), data)
}
