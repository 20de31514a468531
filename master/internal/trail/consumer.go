package trail

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// NextSubject is where a consumer is asked for events.
func NextSubject(consumer string) string {
	return "$JS.API.CONSUMER.MSG.NEXT." + Stream + "." + consumer
}

// InfoSubject is where a consumer is asked for its state.
func InfoSubject(consumer string) string { return "$JS.API.CONSUMER.INFO." + Stream + "." + consumer }

// AckSubjects are where a consumer's events are acknowledged.
func AckSubjects(consumer string) string { return "$JS.ACK." + Stream + "." + consumer + ".>" }

// Consumers are the trail's durable consumers. Each remembers how far one SIEM has read.
type Consumers struct{ JetStream jetstream.JetStream }

// Open creates a consumer that goes on after a position, unless it exists.
func (c Consumers) Open(ctx context.Context, name string, after uint64) error {
	_, err := c.JetStream.Consumer(ctx, Stream, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = c.JetStream.CreateConsumer(ctx, Stream, jetstream.ConsumerConfig{
			Durable: name, AckPolicy: jetstream.AckExplicitPolicy,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		})
	}
	if err != nil {
		return fmt.Errorf("opening the consumer %s: %w", name, err)
	}
	return nil
}

// Rewind makes a consumer go on after a position, unless it has not come that far.
// It deletes and creates it, because NATS resets no consumer to before the position at which it was created.
func (c Consumers) Rewind(ctx context.Context, name string, after uint64) error {
	consumer, err := c.JetStream.Consumer(ctx, Stream, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return c.Open(ctx, name, 0)
	}
	if err == nil {
		err = c.JetStream.DeleteConsumer(ctx, Stream, name)
	}
	if err != nil {
		return fmt.Errorf("rewinding the consumer %s: %w", name, err)
	}
	return c.Open(ctx, name, min(after, acknowledged(consumer.CachedInfo())))
}

// Positions gives, by consumer, the position up to which every event is acknowledged.
func (c Consumers) Positions(ctx context.Context) (map[string]uint64, error) {
	stream, err := c.JetStream.Stream(ctx, Stream)
	if err != nil {
		return nil, fmt.Errorf("listing the trail's consumers: %w", err)
	}
	positions, list := map[string]uint64{}, stream.ListConsumers(ctx)
	for info := range list.Info() {
		if info.Config.Durable != "" { // The others are the master's own scans.
			positions[info.Name] = acknowledged(info)
		}
	}
	if err := list.Err(); err != nil {
		return nil, fmt.Errorf("listing the trail's consumers: %w", err)
	}
	return positions, nil
}

func acknowledged(info *jetstream.ConsumerInfo) uint64 {
	return max(info.AckFloor.Stream, max(info.Config.OptStartSeq, 1)-1)
}

// Backlog counts the events that a consumer's reader has yet to take, or to acknowledge.
func (c Consumers) Backlog(ctx context.Context, name string) (uint64, error) {
	consumer, err := c.JetStream.Consumer(ctx, Stream, name)
	if err != nil {
		return 0, err
	}
	return consumer.CachedInfo().NumPending + uint64(consumer.CachedInfo().NumAckPending), nil
}
