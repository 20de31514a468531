package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

func isQueued(err error) bool { return errors.As(err, new(queued)) }
func isHalted(err error) bool { return errors.As(err, new(halted)) }

// look tells the rollout what the head asks of the cluster. The candidate is nil if it does not compile.
func (c *cluster) look(b branch, candidate *release.Candidate, err error) {
	inForce, released := c.Store.Releases.Get(c.name)
	state := fmt.Sprint("broken: ", err)
	if candidate != nil {
		state = c.stateOf(candidate)
	}
	c.rollout.look(c.name, b.number, state, released && state == inForce.State, len(c.nodes(c.name)) == 0)
}

// takeTurn is nil if nothing but the review has a say over a change. The caller leaves the rollout afterwards.
func (c *cluster) takeTurn(ctx context.Context, r *review, nodes []node, o order) error {
	inForce, released := c.Store.Releases.Get(c.name)
	changes := !released || c.stateOf(r.Candidate) != inForce.State
	if s := c.ordersAt(nodes).Suspension; s.Active && (changes || o != order{}) {
		return release.Blocked{fmt.Sprintf("%s has suspended the cluster; `pgpillar resume` lets it go on", s.By)}
	}
	if !changes {
		return nil
	}
	err := c.rollout.admit(c.name, o.haste, c.wake.Raise)
	if err == nil || o.rolloutOverride == "" {
		return err
	}
	return c.Trail.Record(ctx, audit.Overridden, string(wire.BlockRollout), audit.Data{
		Actor: o.actor, Trigger: audit.ByOperator, Outcome: audit.Succeeded, Cluster: c.name, Commit: r.Commit, Reason: o.rolloutOverride, Message: err.Error(),
	})
}

// hear passes on what a leader says of the release in force.
func (c *cluster) hear(report wire.NodeReport) {
	inForce, _ := c.Store.Releases.Get(c.name)
	run, observed := report.LastRun, false
	if released := c.released.Load(); released != nil {
		observed = released.Cluster.Mode == states.Observe
	}
	switch {
	case !report.Primary || run.Generation != inForce.Generation || run.Generation == wire.Generation{}, run.Interrupted:
	case len(run.Problems) > 0:
		c.rollout.judge(c.name, run.Generation, failed)
	case run.Curbed:
	case observed || run.Pending == 0 && report.Applied == inForce.Generation:
		c.rollout.judge(c.name, run.Generation, succeeded)
	}
}

// hearResult passes on the leader's answer to a delivery.
func (c *cluster) hearResult(sent wire.Release, result *states.Result, err error) {
	switch {
	case errors.Is(err, wire.ErrLost), errors.Is(err, wire.ErrInterrupted), errors.Is(err, errNoPrimary), result == nil && err == nil, result != nil && result.RevokeOnly:
	case err != nil || wire.Outcome{Mode: sent.Mode, Result: result}.Failed():
		c.rollout.judge(c.name, sent.Generation, failed)
	default:
		c.rollout.judge(c.name, sent.Generation, succeeded)
	}
}

// inBatches works wave by wave. With a size it takes that many clusters at a time, and stops after a batch in which one did not converge.
func inBatches(clusters []fleet.Cluster, size int, work func(fleet.Cluster) wire.Outcome) (outcomes []wire.Outcome) {
	slices.SortStableFunc(clusters, func(a, b fleet.Cluster) int { return cmp.Compare(a.Wave, b.Wave) })
	for len(clusters) > 0 {
		n := 1
		for n < len(clusters) && n != size && clusters[n].Wave == clusters[0].Wave {
			n++
		}
		batch := release.ForEach(clusters[:n], atOnce, work)
		outcomes, clusters = append(outcomes, batch...), clusters[n:]
		if i := slices.IndexFunc(batch, func(o wire.Outcome) bool { return o.Failed() || len(o.Blocks) > 0 }); i >= 0 && size > 0 {
			for _, left := range clusters {
				outcomes = append(outcomes, release.Outcome(left.Name, nil, release.Blocked{"not tried, because " + batch[i].Cluster + " did not converge"}))
			}
			break
		}
	}
	return outcomes
}

// batchSize reads a number or a percentage of all. It is 0 for none.
func batchSize(text string, all int) (int, error) {
	number, isShare := strings.CutSuffix(text, "%")
	size, err := strconv.Atoi(number)
	switch {
	case text == "":
		return 0, nil
	case err != nil || size < 1 || isShare && size > 100:
		return 0, fmt.Errorf("a batch is a number of clusters or a share of them, such as 5 or 10%%, and %q is neither", text)
	case isShare:
		return (size*all + 99) / 100, nil
	}
	return size, nil
}
