package reconcile

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

// hbaFacts say whether the members other than the leader have the pg_hba lines of the release.
type hbaFacts struct {
	// behind is true if one is still to get them, and failed if one will not without help.
	behind, failed bool
	problems       []string
}

// hbaOf says nothing until the leader has done its part, and does not repeat the leader's problems.
func hbaOf(nodes agents.Nodes, primary agents.Node, generation bundle.Generation) (facts hbaFacts) {
	run := primary.Status.LastRun
	if run.Generation != generation || run.Pending > 0 || run.RevokeOnly {
		return facts
	}
	for _, node := range nodes {
		switch n := node.Status; {
		case node.ID == primary.ID, n.Error != "", n.ServerError != "":
		case n.Held != generation:
			facts.behind = facts.behind || n.HBA != nil || primary.Status.HBA != nil
		case n.HBA == nil, n.HBA.Shared && len(run.Problems) > 0: // The leader knows better why the list lacks a line.
		default:
			for _, problem := range n.HBA.Problems {
				if !slices.Contains(run.Problems, problem) {
					facts.problems = append(facts.problems, n.Name+": "+problem)
				}
			}
			facts.behind = facts.behind || n.HBA.Behind
			facts.failed = facts.failed || !n.HBA.Behind && len(n.HBA.Problems) > 0
		}
	}
	return facts
}

// rejectBrokenLines passes on to the leader which of its lines other members cannot load.
func (s *sender) rejectBrokenLines(ctx context.Context, nodes agents.Nodes, primary agents.Node) {
	var broken []states.FailedLine
	for _, n := range nodes {
		if n.Status.HBA == nil {
			continue
		}
		for _, failure := range n.Status.HBA.Broken {
			failure.Why = "on " + n.ID.Name + ", " + failure.Why
			broken = append(broken, failure)
		}
	}
	if len(broken) == 0 || primary.Agent == nil {
		return
	}
	if err := primary.RejectHBALines(ctx, broken); err != nil {
		s.lost.Store(true)
		s.reconciler.Log.Warn("the leader was not told of pg_hba lines that a member cannot load", "node", primary.ID.String(), "error", err)
	}
}
