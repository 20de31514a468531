package master

import (
	"context"
	"sync"

	"golang.org/x/time/rate"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// limitRequests says how many of the requests that take much memory one peer may have worked on at a time.
// Each kind has its own count, so that a slow plan never holds up a status or a lock.
func limitRequests(conn *wire.Conn) {
	wire.Pull.Limit(conn, 2)
	wire.Publish.Limit(conn, 2)

	wire.OpenConsumer.Limit(conn, 1)

	wire.Verify.Limit(conn, 1)
	wire.Plan.Limit(conn, 2)
	wire.Import.Limit(conn, 2)
	wire.WhoCan.Limit(conn, 2)
	wire.History.Limit(conn, 2)
	wire.Diagnose.Limit(conn, 2)
	wire.Status.Limit(conn, 4)
	wire.Audit.Limit(conn, 8)
}

const pullsPerSecond, pullBurst = 10, 20

type pullHandler = func(context.Context, mtls.Identity, wire.NodeReport) (struct{}, error)

// paced slows down an agent that pulls in a loop. A pull can start work that goes on after its answer, which no count of requests bounds.
func paced(pull pullHandler) pullHandler {
	var limiters sync.Map
	return func(ctx context.Context, node mtls.Identity, report wire.NodeReport) (struct{}, error) {
		limiter, _ := limiters.LoadOrStore(node, rate.NewLimiter(pullsPerSecond, pullBurst))
		if err := limiter.(*rate.Limiter).Wait(ctx); err != nil {
			return struct{}{}, err
		}
		return pull(ctx, node, report)
	}
}
