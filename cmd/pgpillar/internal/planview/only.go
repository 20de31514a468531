package planview

import (
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Only narrows a plan to one of its changes. It leaves out only what clearly belongs to another change.
// Missing approvals are not shown as blocks, since the seats list them.
func Only(o protocol.Outcome, change protocol.PendingChange) protocol.Outcome {
	others := map[string]bool{}
	for _, other := range o.Changes {
		for _, address := range other.Resources {
			others[address] = !slices.Contains(change.Resources, address)
		}
	}
	alone := len(o.Changes) == 1
	o.Changes, o.Approval, o.Blocks = []protocol.PendingChange{change}, change.Approval, nil
	for _, finding := range o.Findings {
		if finding.Blocks() && (alone || slices.Contains(change.Problems, finding.String())) {
			o.Blocks = append(o.Blocks, finding.String())
		}
	}
	if o.Plan != nil {
		o.Plan = new(*o.Plan)
		o.Plan.Steps = slices.DeleteFunc(slices.Clone(o.Plan.Steps), func(s states.Step) bool { return others[s.Address.String()] })
		o.Plan.Changes = slices.DeleteFunc(slices.Clone(o.Plan.Changes), func(c states.Change) bool { return others[c.Address.String()] })
		o.Plan.Problems = slices.DeleteFunc(slices.Clone(o.Plan.Problems), func(p states.Problem) bool { return others[p.Address.String()] })
	}
	return o
}
