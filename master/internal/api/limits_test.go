package api

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestAnAgentThatPullsInALoopHoldsUpOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heard := make(chan string, 2*pullBurst+1)
		pull := paced(func(_ context.Context, node mtls.Identity, _ protocol.NodeReport) (struct{}, error) {
			heard <- node.Name
			return struct{}{}, nil
		})
		start := func(name string) {
			go pull(t.Context(), mtls.Identity{Kind: mtls.Agent, Name: name}, protocol.NodeReport{}) //nolint:errcheck // Those that wait end with the test.
			synctest.Wait()
		}
		for range 2 * pullBurst {
			start("loop")
		}
		if len(heard) != pullBurst {
			t.Errorf("%d pulls were taken at once", len(heard))
		}
		if start("other"); len(heard) != pullBurst+1 {
			t.Error("another agent has to wait")
		}
	})
}
