// Package trail is the audit stream in JetStream. Only the master writes to it.
package trail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// The subjects that a SIEM needs to read through its consumer.
const (
	NextSubject = "$JS.API.CONSUMER.MSG.NEXT." + streamName + "." + consumerName
	InfoSubject = "$JS.API.CONSUMER.INFO." + streamName + "." + consumerName
	AckSubjects = "$JS.ACK." + streamName + "." + consumerName + ".>"
)

const (
	streamName   = "AUDIT"
	consumerName = "siem"
	subjects     = "pgpillar.audit."

	// maxPerSubject keeps one cluster from using up the room of the others.
	maxPerSubject = 10_000_000
	pageSize      = 500
	writeTimeout  = 30 * time.Second
	longPoll      = 10 * time.Second
)

// Trail is the stream.
type Trail struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Open creates the stream and the SIEM's consumer if they are not there.
func Open(ctx context.Context, js jetstream.JetStream) (*Trail, error) {
	stream, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name:                 streamName,
		Subjects:             []string{subjects + ">"},
		Storage:              jetstream.FileStorage,
		DenyDelete:           true,
		DenyPurge:            true,
		MaxMsgsPerSubject:    maxPerSubject,
		Discard:              jetstream.DiscardNew,
		DiscardNewPerSubject: true,
	})
	if err == nil {
		_, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the audit stream: %w", err)
	}
	return &Trail{js, stream}, nil
}

// Record stores an event of the master's own.
func (t *Trail) Record(ctx context.Context, kind audit.Type, subject string, data audit.Data) error {
	topic := "master"
	if kind == audit.AccessRefused {
		// Others decide how many of these there are, so they do not share the releases' room.
		topic = "access"
	}
	return t.store(ctx, subjects+topic, []audit.Event{audit.New(audit.MasterSource, kind, subject, data)})
}

// RecordAll stores several of the master's own events with one wait for the disk.
func (t *Trail) RecordAll(ctx context.Context, events []audit.Event) error {
	return t.store(ctx, subjects+"master", events)
}

// Relay stores an agent's events as those of its cluster, whatever they claim.
func (t *Trail) Relay(ctx context.Context, sender mtls.Identity, events []audit.Event) error {
	for i := range events {
		events[i].Source = audit.ClusterSource(sender.Cluster)
		events[i].Sender = sender.String()
		events[i].Data.Cluster = sender.Cluster
	}
	return t.store(ctx, subjects+"cluster."+wire.Token(sender.Cluster), events)
}

// store returns once every event is on disk.
func (t *Trail) store(ctx context.Context, subject string, events []audit.Event) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var acks []jetstream.PubAckFuture
	for _, event := range events {
		body, err := json.Marshal(event)
		if err != nil {
			return err
		}
		// With the subject in the id, one cluster cannot make another's event pass for a duplicate.
		ack, err := t.js.PublishAsync(subject, body, jetstream.WithMsgID(subject+"."+wire.Token(event.ID)))
		if err != nil {
			return fmt.Errorf("storing an audit event: %w", err)
		}
		acks = append(acks, ack)
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return fmt.Errorf("storing an audit event: %w", err)
		case <-ctx.Done():
			return fmt.Errorf("storing an audit event: %w", ctx.Err())
		}
	}
	return nil
}

// Read returns a page of events.
func (t *Trail) Read(ctx context.Context, request wire.AuditRequest) (wire.AuditPage, error) {
	// A handle of its own, because it caches the state that it was opened with.
	stream, err := t.js.Stream(ctx, streamName)
	if err != nil {
		return wire.AuditPage{}, err
	}
	end := stream.CachedInfo().State.LastSeq
	page := wire.AuditPage{After: request.After}
	if request.Last != nil {
		page.After = end - min(end, *request.Last)
	}
	if page.After >= end && !request.Wait {
		return page, nil
	}
	// One event when waiting at the end, so that the fetch returns with the first that comes.
	count := min(max(end, page.After+1)-page.After, pageSize)
	err = t.fetch(ctx, &page, int(count))
	return page, err
}

func (t *Trail) fetch(ctx context.Context, page *wire.AuditPage, count int) error {
	consumer, err := t.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       page.After + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		InactiveThreshold: longPoll,
	})
	if err != nil {
		return err
	}
	// A consumer that is left behind expires by itself.
	defer func() { _ = t.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()

	poll, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	batch, err := consumer.Fetch(count, jetstream.FetchContext(poll))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		var event audit.Event
		meta, err := msg.Metadata()
		if err = errors.Join(err, json.Unmarshal(msg.Data(), &event)); err != nil {
			return fmt.Errorf("reading the audit event after position %d: %w", page.After, err)
		}
		page.Events, page.After = append(page.Events, event), meta.Sequence.Stream
	}
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}
