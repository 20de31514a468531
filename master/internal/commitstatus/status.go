// Package commitstatus shows beside each commit on the forge how far it has come in each environment. Start with New.
package commitstatus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/master/internal/reconcile"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Cluster is what the master knows of one cluster, without asking its agents.
type Cluster struct {
	Env string
	reconcile.Status
	// Recent has the start of the hash of each commit whose changes it has released lately. Result is that of its current release.
	Recent []string
	Result rollout.Result
	// Observed says that it applies nothing.
	Observed bool
}

// step is how far a commit has come on one cluster. An environment shows the highest of its clusters'.
type step int

const (
	unchanged step = iota
	observed
	applied
	applying
	queued
	unreachable
	waiting
	halted
	blocked
	refused
	failed
)

func (s step) words() string {
	return [...]string{
		"nothing to change", "observed only, so not applied", "applied", "applying", "queued in the rollout", "a cluster is unreachable",
		"waiting", "the rollout is halted", "blocked", "refused", "failed",
	}[s]
}

func stepOfPhase(phase protocol.State) step {
	known := map[protocol.State]step{
		protocol.StateQueued: queued, protocol.StateUnreachable: unreachable, protocol.StateWaiting: waiting,
		protocol.StateHalted: halted, protocol.StateBlocked: blocked, protocol.StateRefused: refused,
	}
	return max(applying, known[phase])
}

// stepOf also names the open seats of a commit that waits.
func (c Cluster) stepOf(commit string) (at step, seats []string) {
	for _, change := range c.Changes {
		if slices.ContainsFunc(change.Commits, func(made audit.Commit) bool { return made.Commit == commit }) {
			at = max(at, stepOfPhase(change.State))
			for _, seat := range change.Approval.OpenSeats() {
				seats = append(seats, seat.Name)
			}
		}
	}
	released := slices.ContainsFunc(c.Recent, func(start string) bool { return strings.HasPrefix(commit, start) })
	switch {
	case at != unchanged:
		return at, seats
	case !released && c.Reason != nil && len(c.Changes) == 0: // The commit was not even divided into changes.
		return stepOfPhase(c.Phase), nil
	case !released:
		return unchanged, nil
	case c.Observed:
		return observed, nil
	}
	return map[rollout.Result]step{rollout.Unknown: applying, rollout.Succeeded: applied, rollout.Failed: failed}[c.Result], nil
}

// statusOf is a commit's status in the environment that the clusters make up.
func statusOf(commit, env string, clusters []Cluster) forge.Status {
	var highest step
	var seats []string
	for _, cluster := range clusters {
		at, open := cluster.stepOf(commit)
		highest, seats = max(highest, at), append(seats, open...)
	}
	status := forge.Status{Name: "pgpillar/" + env, State: forge.Pending, Description: env + ": " + highest.words()}
	switch {
	case highest <= applied:
		status.State = forge.Success
	case highest >= halted:
		status.State, status.Description = forge.Failure, status.Description+"; see pgpillar status"
	case highest == waiting && seats != nil:
		status.Description = fmt.Sprintf("%s for %s", status.Description, strings.Join(states.Union(seats), ", "))
	}
	return status
}
