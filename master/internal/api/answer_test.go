package api

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestPlanningStopsOnceTheAnswerIsTooLarge(t *testing.T) {
	t.Parallel()
	var planned atomic.Int64
	long := []string{strings.Repeat("x", 100<<10)}
	plan := func(fleet.Cluster) protocol.Outcome {
		planned.Add(1)
		return protocol.Outcome{Errors: long}
	}
	outcomes, err := gatherPlans(make([]fleet.Cluster, 10*agents.AtOnce), 1<<20, plan)
	if outcomes != nil || !strings.Contains(fmt.Sprint(err), "choose fewer clusters") || planned.Load() > 2*agents.AtOnce {
		t.Errorf("%d clusters were planned, and the error is %v", planned.Load(), err)
	}
	if outcomes, err := gatherPlans(make([]fleet.Cluster, 10), 1<<20, plan); err != nil || len(outcomes) != 10 || outcomes[9].Errors == nil {
		t.Errorf("an answer that fits has %d outcomes, and the error %v", len(outcomes), err)
	}
}
