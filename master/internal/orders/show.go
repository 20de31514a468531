package orders

import (
	"context"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Show lists the leases that wait for a user. Each says what it would give on the server as it is now, or why that is not known.
func (l *Leases) Show(ctx context.Context, cluster, user string) (waiting []protocol.OrderOutcome) {
	for _, request := range l.Requests(cluster) {
		if request.User == user {
			var err error
			request.AccessChanges, err = l.accessOf(ctx, cluster, request)
			waiting = append(waiting, protocol.OrderOutcome{Cluster: cluster, State: protocol.OrderWaiting, Request: &request, Details: release.Lines(err)})
		}
	}
	return waiting
}

func (l *Leases) accessOf(ctx context.Context, cluster string, request protocol.LeaseRequest) ([]protocol.AccessChange, error) {
	current := l.Orders.Releases.Loaded(cluster)
	leasing, err := current.Leasing(request.User, request.Role, timeIn(request.For))
	if err != nil {
		return nil, err
	}
	nodes, _ := l.Orders.probe(ctx, cluster)
	primary, err := nodes.Primary()
	if err != nil {
		return nil, err
	}
	return release.ReviewInput{Before: current}.AccessOn(ctx, primary)(leasing)
}
