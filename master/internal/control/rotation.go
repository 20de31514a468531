package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

// rotationPace is the least time between two looks at a rotation that waits.
const rotationPace = 250 * time.Millisecond

// standpoint is where a rotation has stopped. A wait is nil if it is not due.
type standpoint struct {
	release.Progress
	wait error
}

// rotateDue takes each rotation that is due as far as it can go, and says when to look again.
func (c *cluster) rotateDue(ctx context.Context) time.Duration {
	var due []string
	for user, p := range c.Releaser.Progress(c.name) {
		if !p.Due.After(time.Now()) {
			due = append(due, user)
		}
	}
	waits := map[string]string{}
	if slices.Sort(due); due != nil && !c.gone() {
		_ = c.exclusively(ctx, func() error { // Without a turn they are still due next time.
			for user, at := range c.rotate(ctx, due) {
				if at.wait != nil && ctx.Err() == nil {
					waits[user] = at.wait.Error()
				}
			}
			return nil
		})
	}
	before := c.rotating.Swap(&waits)
	for user, why := range waits {
		if before == nil || (*before)[user] != why {
			c.Logger.Info("a rotation waits", "cluster", c.name, "user", user, "why", why)
		}
	}
	wait := c.SecretInterval
	for _, p := range c.Releaser.Progress(c.name) {
		// The longer something has been in the way, the less often it is looked at.
		wait = min(wait, max(time.Until(p.Due), time.Since(p.Due)/4, rotationPace))
	}
	return wait
}

// rotationNotices says what each rotation that is due or under way waits for.
func (c *cluster) rotationNotices() (notices []string) {
	progress, waits := c.Releaser.Progress(c.name), *cmp.Or(c.rotating.Load(), &map[string]string{})
	for _, user := range slices.Sorted(maps.Keys(progress)) {
		at := standpoint{Progress: progress[user]}
		if why := waits[user]; why != "" && !at.Due.After(time.Now()) {
			at.wait = errors.New(why)
		}
		if at.Step != pillar.RotationDone || at.wait != nil {
			notices = append(notices, fmt.Sprintf("rotation of %s: %s", user, at))
		}
	}
	return notices
}

func (s standpoint) String() string {
	text := map[pillar.RotationStep]string{
		pillar.RotationDone:     "it is due",
		pillar.RotationPending:  "the new password is not published yet",
		pillar.RotationDraining: fmt.Sprintf("%s is published, and %s still works", s.Login, s.Old),
		pillar.RotationClosing:  fmt.Sprintf("%s is published, and the old password is being withdrawn", s.Login),
	}[s.Step]
	switch {
	case s.wait != nil:
		return text + ": " + s.wait.Error()
	case s.Step == pillar.RotationDraining:
		return text + " until at least " + s.Due.UTC().Format(time.RFC3339)
	}
	return text
}

// rotate works in rounds, so that one release serves a step of every user's rotation. It needs the turn.
// All that it goes by is in Vault and on the nodes, so any master can take over at any point.
func (c *cluster) rotate(ctx context.Context, users []string) map[string]standpoint {
	stopped := map[string]standpoint{}
	for len(users) > 0 {
		// Vault is read first, so that the round's release is not behind what is acted on.
		rotations := map[string]release.Rotation{}
		for _, user := range users {
			if r, err := c.readRotation(ctx, user); err == nil {
				rotations[user] = r
			} else {
				stopped[user] = standpoint{c.Releaser.Progress(c.name)[user], err}
			}
		}
		round, err := c.newRound(ctx)
		users = nil
		for _, user := range slices.Sorted(maps.Keys(rotations)) {
			r, at := rotations[user], standpoint{rotations[user].Progress(), err}
			_, stepped := stopped[user]
			// A rotation that has just ended is not followed by another in the same turn.
			if due := !at.Due.IsZero() && !at.Due.After(time.Now()); !due || stepped && r.Step == pillar.RotationDone {
				at.wait = nil
			} else if err == nil {
				if at.wait = round.step(ctx, r); at.wait == nil {
					users = append(users, user)
				}
			}
			stopped[user] = at
		}
	}
	return stopped
}

var (
	errNoSuchUser   = errors.New("the release in force has no such user")
	errNotGenerated = errors.New("only a generated password is rotated; change this one where it is kept, or write `password: {generate: true}`")
)

// readRotation goes by the release in force, whatever has become of the head.
func (c *cluster) readRotation(ctx context.Context, user string) (none release.Rotation, _ error) {
	inForce, err := c.lastGood(ctx)
	if err != nil || inForce == nil {
		return none, cmp.Or(err, errNoSuchUser)
	}
	switch role := inForce.Desired.Roles[user]; {
	case !role.Login:
		return none, errNoSuchUser
	case role.LoginOf != "":
		return none, fmt.Errorf("%q is a login of %q; name that user", user, role.LoginOf)
	case inForce.Passwords[user].Kind != pillar.SecretGenerate:
		return none, errNotGenerated
	case inForce.Cluster.Mode == states.Observe:
		return none, errObserved
	}
	return c.Releaser.Rotation(ctx, inForce, user, c.history())
}

// step takes one, or says what that waits for.
func (n *round) step(ctx context.Context, r release.Rotation) error {
	// A password that has replaced the published one must be published, or a suspension would be an outage.
	if n.suspended != nil && (r.Step != pillar.RotationPending || r.To != r.Login) {
		return n.suspended
	}
	switch {
	case r.Overtaken() && !r.Urgent:
		return r.Advance(ctx, pillar.RotationDone)
	case r.Step == pillar.RotationDone, r.Overtaken():
		return n.begin(ctx, r)
	case r.Step == pillar.RotationPending:
		return n.publish(ctx, r)
	case r.Step == pillar.RotationClosing:
		return n.finish(ctx, r)
	}
	if err := n.sessions(ctx, map[string]time.Time{r.Progress().Old: {}}); err != nil {
		return err
	}
	return r.Advance(ctx, pillar.RotationClosing)
}

// begin makes sure of more where there is no overlap, since clients are then refused from the apply until the publication.
func (n *round) begin(ctx context.Context, r release.Rotation) error {
	next := r.Next()
	err := cmp.Or(n.suspended, n.unshared(ctx, n.inForce, r.User))
	if err == nil {
		err = n.applied(ctx, next)
	}
	if err == nil && next == r.Login && !r.Urgent {
		err = n.replicated(ctx)
	}
	if err == nil {
		err = r.Begin(ctx, next)
	}
	if err == nil {
		n.recordOrLog(ctx, n.event(audit.PasswordPending, r, next))
	}
	return err
}

func (n *round) publish(ctx context.Context, r release.Rotation) error {
	overlaps := r.From != r.To && !r.Urgent
	if r.Behind = true; !r.IsPublished() {
		if err := n.applied(ctx, r.To); err != nil {
			return err
		}
		err := n.replicated(ctx)
		if r.Behind = err != nil; r.Behind && overlaps {
			return err
		}
	}
	if r.Published = time.Now().UTC(); r.Urgent {
		cutOff(r, r.To)
		n.cutOffOld(r, r.To)
	}
	if err := r.Publish(ctx); err != nil {
		return err
	}
	// The event comes before the record moves on, so that a crash can repeat it and cannot lose it.
	if err := n.Trail.RecordAll(ctx, []audit.Event{n.event(audit.PasswordRotated, r, r.To)}); err != nil {
		return err
	}
	n.Logger.Info("password rotated", "cluster", n.name, "user", r.User, "login", r.To)
	if overlaps {
		return r.Advance(ctx, pillar.RotationDraining)
	}
	return r.Advance(ctx, pillar.RotationClosing)
}

func (n *round) finish(ctx context.Context, r release.Rotation) error {
	closed := slices.DeleteFunc(append([]string{r.Progress().Old}, r.Abandoned...), func(login string) bool { return login == r.Login })
	for _, old := range closed {
		// Vault may have named a login that this server never had, which is then no reason to wait.
		if err := n.applied(ctx, old); err != nil && (r.Overlap || !errors.As(err, new(unplannable))) {
			return err
		}
	}
	if r.Urgent {
		// A replica that lags still takes the old password, so sessions that ended sooner could just come back.
		if err := n.replicated(ctx); err != nil && !errors.As(err, new(unreachable)) {
			return err
		}
		if n.cutOffOld(r, r.Login); r.Behind && r.From == r.To {
			cutOff(r, r.Login)
		}
	}
	for _, old := range closed {
		if err := n.Trail.RecordAll(ctx, []audit.Event{n.event(audit.PasswordRetired, r, old)}); err != nil {
			return err
		}
	}
	return r.Advance(ctx, pillar.RotationDone)
}

// cutOffOld is cutOff for each of the user's logins but the live one.
func (n *round) cutOffOld(r release.Rotation, live string) {
	for _, login := range n.inForce.Desired.WithLogins(append([]string{r.User, r.From, r.To}, r.Abandoned...)) {
		if login != live {
			cutOff(r, login)
		}
	}
}

// cutOff has every node end the sessions that login has now, also a node that hears of it much later.
func cutOff(r release.Rotation, login string) {
	if r.Cutoffs == nil {
		r.Cutoffs = map[string]time.Time{}
	}
	r.Cutoffs[login] = time.Now().UTC()
}

func (n *round) event(kind audit.Type, r release.Rotation, login string) audit.Event {
	data := audit.Data{
		Actor: masterActor, Trigger: audit.BySchedule, Outcome: audit.Succeeded, Cluster: n.name,
		Commit: n.issued.Commit, Generation: n.issued.Generation.String(), Role: login, Reason: r.Reason,
	}
	if r.Actor != "" {
		data.Actor, data.Trigger = r.Actor, audit.ByOperator
	}
	if r.Urgent {
		data.Message = "with --now"
	}
	return audit.New(audit.MasterSource, kind, states.Address{Type: states.TypeUser, Name: r.User}.String(), data)
}
