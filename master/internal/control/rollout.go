package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// queued is Blocked by nothing but the order of the rollout, and halted by a failure ahead in it.
type (
	queued struct{ release.Blocked }
	halted struct{ release.Blocked }
)

func (q queued) Unwrap() error { return q.Blocked }
func (h halted) Unwrap() error { return h.Blocked }

const pace = 20 * time.Millisecond

// verdict is what came of a cluster's release in force.
type verdict int

const (
	unknown verdict = iota
	succeeded
	failed
)

// rollout decides which clusters may take a change now. It keeps nothing on
// disk: after a restart no cluster counts as done until its agent has said so.
//
// Heads are numbered as they are accepted. A cluster waits only for those that have changed
// since it was itself last up to date, so an old trouble elsewhere holds up no unrelated change.
type rollout struct {
	changed daemon.Signal

	mu      sync.Mutex
	number  int
	members map[string]*member
	// order has the listed clusters, by wave and name.
	order   []*member
	pace    fleet.Rollout
	running int
}

// member is one cluster's part in the rollout.
type member struct {
	name string
	wave int
	// seen is the last head that it has looked at. state is what that asks of it, and has since the head changedAt.
	seen, changedAt int
	state           string
	// current says that the release in force has that state, and synced is the last head of which that was true.
	current bool
	synced  int
	// idle says that it has no agent, and so nothing to show.
	idle bool

	// verdict is on the generations from since on.
	verdict verdict
	since   wire.Generation
	judged  time.Time

	// wake is set while it is held, and why says for what.
	wake     func()
	why      error
	admitted bool
}

func newRollout() *rollout {
	return &rollout{changed: daemon.NewSignal(), members: map[string]*member{}}
}

// member needs r.mu.
func (r *rollout) member(name string) *member {
	if r.members[name] == nil {
		r.members[name] = &member{name: name}
	}
	return r.members[name]
}

// begin numbers a head, or the same head under other rules. The rules may be nil.
func (r *rollout) begin(rules *release.Rules) (number int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.number++; rules == nil {
		return r.number
	}
	r.pace, r.order = rules.Fleet.Rollout, nil
	for _, cluster := range rules.Fleet.Clusters() {
		m := r.member(cluster.Name)
		m.wave, r.order = cluster.Wave, append(r.order, m)
	}
	slices.SortStableFunc(r.order, func(a, b *member) int { return cmp.Compare(a.wave, b.wave) })
	return r.number
}

// update changes a member, and has the held ones looked at again.
func (r *rollout) update(name string, change func(*member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.member(name))
	r.changed.Raise()
}

// look notes what a head asks of a cluster.
func (r *rollout) look(name string, head int, state string, current, idle bool) {
	r.update(name, func(m *member) {
		if state != m.state || m.seen == 0 {
			m.changedAt = head
		}
		if m.seen, m.state, m.current, m.idle, m.wake, m.why = head, state, current, idle, nil, nil; current {
			m.synced = head
		}
	})
}

// judge notes what came of the release in force. A success stands, since later drift says nothing of the commit.
func (r *rollout) judge(name string, generation wire.Generation, v verdict) {
	r.update(name, func(m *member) {
		if m.verdict != succeeded && generation.Compare(m.since) >= 0 {
			m.verdict, m.judged = v, time.Now()
		}
	})
}

// admit lets a cluster take the change that it has looked at, until leave is called. If it
// may not, wake is called once that may be different. Haste skips the pause and the limit.
func (r *rollout) admit(name string, haste bool, wake func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.member(name)
	if _, m.why = r.holds(m.place(), haste); m.why == nil && !haste {
		m.why = r.full(r.running)
	}
	if m.why != nil {
		m.wake = wake
		r.changed.Raise()
		return m.why
	}
	m.admitted = true
	r.running++
	return nil
}

func (r *rollout) leave(name string) {
	r.update(name, func(m *member) {
		if m.admitted {
			m.admitted = false
			r.running--
		}
	})
}

// place is all that the order asks about a member. Most of a fleet has one of a few.
type place struct {
	wave, seen, synced int
	verdict            verdict
}

func (m *member) place() place { return place{m.wave, m.seen, m.synced, m.verdict} }

// holds says why a member must wait for others, and for how long if only time stands in the way.
func (r *rollout) holds(m place, haste bool) (wait time.Duration, why error) {
	var ahead *member
	for _, other := range r.order {
		if other.wave > m.wave || other.wave == m.wave && r.pace.Limit == 0 {
			break
		}
		earlier, related := other.wave < m.wave, other.changedAt > m.synced
		switch {
		case other.idle && other.verdict != failed:
		// Among equals, one that has failed itself may try a fix.
		case related && other.verdict == failed && (earlier || m.verdict != failed):
			return 0, halted{release.Blocked{fmt.Sprintf("the rollout is halted, because its release failed on %s in wave %d; revert or mend the commit, or go on with `pgpillar override TARGET --rollout --reason TEXT`", other.name, other.wave)}}
		case !earlier:
		case other.seen < m.seen, related && (!other.current || other.verdict != succeeded):
			ahead = cmp.Or(ahead, other)
		case related && !haste:
			wait = max(wait, time.Until(other.judged.Add(r.pace.Pause)))
		}
	}
	switch {
	case ahead != nil:
		return 0, queued{release.Blocked{fmt.Sprintf("wave %d waits for %s in wave %d", m.wave, ahead.name, ahead.wave)}}
	case wait > 0:
		return wait, queued{release.Blocked{fmt.Sprintf("wave %d waits out the rollout's pause, until %s", m.wave, time.Now().Add(wait).UTC().Format(time.RFC3339))}}
	}
	return 0, nil
}

// full is nil while the limit lets one more run.
func (r *rollout) full(running int) error {
	if r.pace.Limit > 0 && running >= r.pace.Limit {
		return queued{release.Blocked{fmt.Sprintf("it waits its turn, for the rollout's limit is %d clusters at a time", r.pace.Limit)}}
	}
	return nil
}

// run wakes the held clusters that could go on now, and those that have come to be halted or no longer are.
func (r *rollout) run(ctx context.Context) {
	for wait := time.Hour; r.changed.Wait(ctx, wait); {
		wait = r.reconsider()
		// Each look goes through the whole fleet, so changes are taken a few at a time.
		daemon.NewSignal().Wait(ctx, pace)
	}
}

func (r *rollout) reconsider() (next time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, running, held := time.Hour, r.running, map[place]error{}
	for _, m := range r.order {
		if m.wake == nil {
			continue
		}
		if _, known := held[m.place()]; !known {
			wait, why := r.holds(m.place(), false)
			if held[m.place()] = why; wait > 0 {
				next = min(next, wait)
			}
		}
		why := held[m.place()]
		if why == nil {
			why = r.full(running)
		}
		if why == nil {
			running++
		}
		if before := m.why; why == nil || isHalted(why) != isHalted(before) {
			m.wake()
			m.wake = nil
		}
		m.why = why
	}
	return next
}

// awaitLooks gives the waves before the last of these clusters a while to look at the head, so that an order does not find them undecided.
func (r *rollout) awaitLooks(ctx context.Context, clusters []fleet.Cluster) {
	last := slices.MaxFunc(clusters, func(a, b fleet.Cluster) int { return cmp.Compare(a.Wave, b.Wave) }).Wave
	undecided := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(r.order, func(m *member) bool { return m.wave < last && m.seen < r.number })
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for undecided() && ctx.Err() == nil {
		daemon.NewSignal().Wait(ctx, pace)
	}
}

// reason is the latest word on why a queued cluster waits, or nil.
func (r *rollout) reason(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member(name).why
}
