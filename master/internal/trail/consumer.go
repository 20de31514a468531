package trail

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// The subjects that a SIEM needs to read through its consumer.
const (
	NextSubject = "$JS.API.CONSUMER.MSG.NEXT." + Stream + "." + consumerName
	InfoSubject = "$JS.API.CONSUMER.INFO." + Stream + "." + consumerName
	AckSubjects = "$JS.ACK." + Stream + "." + consumerName + ".>"

	consumerName = "siem"
)

// OpenConsumer creates the SIEM's consumer, to go on after a position, unless there is one.
func OpenConsumer(ctx context.Context, js jetstream.JetStream, after uint64) error {
	_, err := js.Consumer(ctx, Stream, consumerName)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = js.CreateConsumer(ctx, Stream, jetstream.ConsumerConfig{
			Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		})
	}
	if err != nil {
		return fmt.Errorf("opening the SIEM's consumer: %w", err)
	}
	return nil
}

// Acknowledged is the position up to which the SIEM has taken every event.
func Acknowledged(ctx context.Context, js jetstream.JetStream) (uint64, error) {
	consumer, err := js.Consumer(ctx, Stream, consumerName)
	if err != nil {
		return 0, fmt.Errorf("opening the SIEM's consumer: %w", err)
	}
	info := consumer.CachedInfo()
	return max(info.AckFloor.Stream, max(info.Config.OptStartSeq, 1)-1), nil
}
