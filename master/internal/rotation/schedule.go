package rotation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// minInterval is the least time between two looks at a rotation that waits.
const minInterval = 250 * time.Millisecond

// schedule is the worker of a cluster that has rotations.
type schedule struct {
	wake daemon.Signal
	// waits says, by user, what each rotation that is due waits for.
	waits atomic.Pointer[map[string]error]
}

// Schedule has a cluster's rotations looked at, because its secrets have been read. It does not wait.
func (d *Driver) Schedule(cluster string) {
	if len(d.Secrets.Progress(cluster)) == 0 {
		return
	}
	fresh := &schedule{wake: daemon.NewSignal()}
	fresh.waits.Store(&map[string]error{})
	found, running := d.schedules.LoadOrStore(cluster, fresh)
	found.(*schedule).wake.Raise()
	if !running {
		d.Workers.Go(func(ctx context.Context) {
			for wait := d.MaxInterval; fresh.wake.Wait(ctx, wait); wait = d.nextLook(cluster) {
				d.advanceDue(ctx, cluster, fresh)
			}
		})
	}
}

func (d *Driver) advanceDue(ctx context.Context, cluster string, s *schedule) {
	var due []string
	for user, p := range d.Secrets.Progress(cluster) {
		if !p.Due.After(time.Now()) {
			due = append(due, user)
		}
	}
	waits, before := map[string]error{}, *s.waits.Load()
	defer s.waits.Store(&waits)
	if due == nil || d.Releases.Gone(cluster) {
		return
	}
	session, err := d.Open(ctx, cluster)
	if err != nil {
		return // They are still due next time.
	}
	defer session.Close()
	for user, at := range d.advance(ctx, cluster, session, due...) {
		if at.wait == nil || ctx.Err() != nil {
			continue
		}
		waits[user] = at.wait
		if fmt.Sprint(before[user]) != at.wait.Error() {
			d.Log.Info("a rotation waits", "cluster", cluster, "user", user, "why", at.wait.Error())
		}
	}
}

// nextLook is the time until the next check. It grows while a rotation keeps waiting.
func (d *Driver) nextLook(cluster string) time.Duration {
	wait := d.MaxInterval
	for _, p := range d.Secrets.Progress(cluster) {
		wait = min(wait, max(time.Until(p.Due), time.Since(p.Due)/4, minInterval))
	}
	return wait
}

// Notices says what each rotation that is due or under way waits for.
func (d *Driver) Notices(cluster string) (notices []string) {
	progress := d.Secrets.Progress(cluster)
	for _, user := range slices.Sorted(maps.Keys(progress)) {
		at := status{Progress: progress[user]}
		if s, found := d.schedules.Load(cluster); found && !at.Due.After(time.Now()) {
			at.wait = (*s.(*schedule).waits.Load())[user]
		}
		if at.Step != secrets.RotationDone || at.wait != nil {
			notices = append(notices, fmt.Sprintf("rotation of %s: %s", user, at))
		}
	}
	return notices
}
