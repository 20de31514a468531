// Package rollout decides which clusters may take a change now, wave by wave.
//
// Commits are numbered as the master accepts them. A cluster waits only for the clusters that have
// changed since it was itself last up to date, so an old failure elsewhere holds up no unrelated change.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/bundle"
)

// Wait says why a cluster may not take a change yet.
type Wait struct {
	// Halted means that the change failed on another cluster. Otherwise the cluster is only queued.
	Halted bool
	Reason string
	// until is set if only the pause stands in the way.
	until time.Time
}

func (w *Wait) Error() string { return w.Reason }

// Unwrap makes a wait a block, and not a fault.
func (w *Wait) Unwrap() error { return release.Blocked{w.Reason} }

// position is all that decides whether a cluster waits. Most of a fleet shares a few positions.
type position struct {
	wave int
	// seen is the number of the last commit that the cluster has looked at, and synced of the last one that it had released.
	seen, synced int
	result       Result
	// team owns the change that it would take. anyTeam says that the change may be any team's.
	team    string
	anyTeam bool
}

// member is one cluster's part in the rollout.
type member struct {
	position
	name string
	// state is what the commit asks of it, and has asked since the commit changedAt.
	state     string
	changedAt int
	// released says that its current release has that state.
	released bool
	// held lists the teams whose changes it has not released. It is nil if that may be any.
	held []string
	// noAgent says that it cannot report a result.
	noAgent bool

	// The result is for the generations from since on, and came at finished.
	since    bundle.Generation
	finished time.Time

	// wake and wait are set while it waits.
	wake func()
	// waiting lists the teams whose changes wait. It is nil if they are not told apart.
	waiting  []string
	wait     *Wait
	admitted bool
}

// waitFor says why a cluster must wait for others, or is nil. The members are sorted by wave.
func waitFor(m position, members []*member, pace fleet.Rollout, skipPause bool, now time.Time) *Wait {
	var ahead *member
	var pauseEnds time.Time
	for _, other := range members {
		if other.wave > m.wave || other.wave == m.wave && pace.Limit == 0 {
			break
		}
		earlier, related := other.wave < m.wave, other.changedAt > m.synced
		switch {
		case other.noAgent && other.result != Failed:
		// Within a wave, a cluster that has failed itself may try a fix.
		case related && other.result == Failed && (earlier || m.result != Failed):
			return &Wait{Halted: true, Reason: fmt.Sprintf("the rollout is halted, because its release failed on %s in wave %d; "+
				"revert or fix the commit, or go on with `pgpillar override TARGET --rollout --reason TEXT`", other.name, other.wave)}
		case !earlier:
		case other.seen < m.seen, related && (other.holds(m) || other.result != Succeeded):
			ahead = cmp.Or(ahead, other)
		case related && !skipPause && other.finished.Add(pace.Pause).After(pauseEnds):
			pauseEnds = other.finished.Add(pace.Pause)
		}
	}
	switch {
	case ahead != nil:
		return &Wait{Reason: fmt.Sprintf("wave %d waits for %s in wave %d", m.wave, ahead.name, ahead.wave)}
	case pauseEnds.After(now):
		return &Wait{Reason: fmt.Sprintf("wave %d waits for the rollout's pause, until %s", m.wave, pauseEnds.UTC().Format(time.RFC3339)), until: pauseEnds}
	}
	return nil
}

// waitForLimit is nil while the limit lets one more cluster run.
func waitForLimit(pace fleet.Rollout, running int) *Wait {
	if pace.Limit > 0 && running >= pace.Limit {
		return &Wait{Reason: fmt.Sprintf("it waits its turn, because the rollout's limit is %d at a time", pace.Limit)}
	}
	return nil
}

// holds tells whether a member has not released the change that another cluster would take.
func (m *member) holds(other position) bool {
	return !m.released && (m.held == nil || other.anyTeam || slices.Contains(m.held, other.team))
}

// waitForAny is nil if the change of at least one of the teams may go. No teams stands for a change that is not divided.
func (m *member) waitForAny(teams []string, waitAt func(position) *Wait) (first *Wait) {
	at := m.position
	if at.anyTeam = teams == nil || m.held == nil; at.anyTeam {
		return waitAt(at)
	}
	for _, at.team = range teams {
		wait := waitAt(at)
		if wait == nil {
			return nil
		}
		first = cmp.Or(first, wait)
	}
	return first
}
