package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// sender gives a cluster's current release to its nodes.
type sender struct {
	reconciler *Reconciler
	current    *current
	// behind says that a node may lack the release.
	behind atomic.Bool
	// lost says that a message to a node was lost, which that node cannot know.
	lost atomic.Bool

	// routineResult is the primary's last answer to a release that no operator had asked for. It came at routineEnded.
	routineResult states.Result
	routineEnded  time.Time
}

// probe notes a node that did not answer. One that is not connected pulls once it is, but this one may never notice.
func (s *sender) probe(ctx context.Context) agents.Nodes {
	nodes := s.reconciler.Agents.Probe(ctx, s.current.cluster)
	if slices.ContainsFunc(nodes, func(n agents.Node) bool { return n.Status.Error != "" && n.Status.Error != wire.ErrNoAnswer.Error() }) {
		s.lost.Store(true)
	}
	return nodes
}

// passOn tells the rollout what a node reports about the current release.
func (s *sender) passOn(report protocol.NodeReport) {
	generation, candidate := s.current.record().Generation, s.current.candidate.Load()
	observe := candidate != nil && candidate.Cluster.Mode == states.Observe
	s.reconciler.Rollout.Report(s.current.cluster, generation, rollout.ResultOfReport(report, generation, observe))
}

// sendIfBehind only logs a failure. The node's next pull brings another try.
func (s *sender) sendIfBehind(ctx context.Context) {
	if s.current.release != nil && s.behind.Swap(false) {
		if result, _ := s.send(ctx, Request{}); result != nil {
			s.routineResult, s.routineEnded = *result, time.Now()
		}
	}
}

// applyNow has the primary apply the release, even if it has it already.
func (s *sender) applyNow(ctx context.Context, request Request) (*states.Result, error) {
	s.behind.Store(false)
	result, err := s.send(ctx, request)
	if result == nil {
		return nil, cmp.Or(err, errors.New("the node stopped being the primary; try again"))
	}
	// The request's own fetch may have started the routine first. What that applied is what the operator waited for.
	if earlier := s.routineResult; s.routineEnded.After(request.Time) && len(earlier.Applied) > 0 {
		result.Changes, result.Applied = earlier.Changes, slices.Concat(earlier.Applied, result.Applied)
	}
	return result, err
}

// send gives the release to the nodes that lack it and, for an operator, always to the primary. It returns the primary's answer.
func (s *sender) send(ctx context.Context, request Request) (result *states.Result, err error) {
	attended := *s.current.release
	s.current.release = new(attended.Unattended())
	request.credit(&attended)
	nodes := s.probe(ctx)
	primary, err := nodes.Primary()
	s.passOn(primary.Status.NodeReport)
	s.rejectBrokenLines(ctx, nodes, primary)
	var sending sync.WaitGroup
	for _, n := range nodes {
		// Only the node that the operator waits for may adopt a clone or recreate. Another would do so later, with nobody watching.
		sent, isPrimary := attended.Unattended(), n.ID == primary.ID
		if isPrimary && request.byOperator() {
			sent = attended
		} else if n.Status.Error != "" || n.Status.Held == sent.Generation {
			continue
		}
		if !n.Status.TakesCredits {
			sent.Credits = nil
		}
		sending.Go(func() {
			answer, failure := n.Apply(ctx, sent)
			if failure != nil && ctx.Err() == nil {
				s.reconciler.Log.Warn("a node did not take its release", "node", n.ID.String(), "error", failure)
			}
			if errors.Is(failure, wire.ErrLost) {
				s.lost.Store(true)
			}
			if isPrimary {
				result, err = answer, failure
				s.reconciler.Rollout.Report(sent.Cluster, sent.Generation, rollout.ResultOfApply(sent.Mode, result, err))
			}
		})
	}
	sending.Wait()
	return result, err
}
