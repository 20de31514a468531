package api

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// maxPlanSize is the most JSON that one message can carry.
const maxPlanSize = 128 << 20

// gatherPlans stops planning once the outcomes have more than limit bytes of JSON.
func gatherPlans(clusters []fleet.Cluster, limit int64, plan func(fleet.Cluster) protocol.Outcome) ([]protocol.Outcome, error) {
	var size atomic.Int64
	outcomes := release.ForEach(clusters, agents.AtOnce, func(cluster fleet.Cluster) (none protocol.Outcome) {
		if size.Load() > limit {
			return none
		}
		outcome := plan(cluster)
		text, _ := json.Marshal(outcome) // Sending the answer reports the same error.
		if size.Add(int64(len(text))) > limit {
			return none
		}
		return outcome
	})
	if size.Load() > limit {
		return nil, fmt.Errorf("the plans are larger than the limit of %d MiB; choose fewer clusters", limit>>20)
	}
	return outcomes, nil
}
