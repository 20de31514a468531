package reconcile

import (
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func TestTheLeaderHearsOfALineThatAMemberCannotLoad(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		h.wantPhase("a", protocol.StateConverged)
		primary.Set(func(s *fake.AgentState) {
			s.Report.HBA = &protocol.HBAReport{Broken: []states.FailedLine{{Why: "the server cannot load it"}}}
		})
		h.r.Pulled("a", primary.State().Report)
		h.settle()
		if got := primary.State().Rejected; len(got) != 1 {
			t.Errorf("the leader was told %+v", got)
		}
	})
}
