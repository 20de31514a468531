package api

import (
	"context"
	"sync"

	"golang.org/x/time/rate"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const pullsPerSecond, pullBurst = 10, 20

type pullHandler = func(context.Context, mtls.Identity, protocol.NodeReport) (struct{}, error)

// paced slows down an agent that pulls in a loop. A pull can start work that goes on after its answer, so a limit on open requests is not enough.
func paced(pull pullHandler) pullHandler {
	var limiters sync.Map
	return func(ctx context.Context, node mtls.Identity, report protocol.NodeReport) (struct{}, error) {
		limiter, _ := limiters.LoadOrStore(node, rate.NewLimiter(pullsPerSecond, pullBurst))
		if err := limiter.(*rate.Limiter).Wait(ctx); err != nil {
			return struct{}{}, err
		}
		return pull(ctx, node, report)
	}
}
