package trail

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// Unacknowledged counts the events that the SIEM has yet to take, or to confirm.
func Unacknowledged(ctx context.Context, js jetstream.JetStream) (uint64, error) {
	consumer, err := js.Consumer(ctx, Stream, consumerName)
	if err != nil {
		return 0, err
	}
	return consumer.CachedInfo().NumPending + uint64(consumer.CachedInfo().NumAckPending), nil
}
