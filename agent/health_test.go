package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestAnAgentIsAliveWhileItLooksAtItsServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &Agent{config: Config{Interval: time.Hour}}
		a.metrics = newMetrics(prometheus.NewRegistry(), a)
		time.Sleep(time.Hour + stuckAfter + time.Second)
		if a.Alive() == nil {
			t.Error("it counts as alive long after its last look")
		}
		a.metrics.reported(protocol.NodeReport{ServerError: "down"})
		time.Sleep(time.Hour)
		if err := a.Alive(); err != nil {
			t.Errorf("a server that is down must not get the agent restarted: %v", err)
		}
	})
}
