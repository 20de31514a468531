package forward

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

const (
	apiPrefix  = "pgpillar.siem"
	streamName = "AUDIT"

	maxFetch = 256
	// maxRecall bounds one round of recalls. What lies further back returns after the consumer's AckWait.
	maxRecall = 4096
	// poll is short, since the request of a process that died can swallow events until it expires.
	poll = 5 * time.Second
)

// record is one event on its way.
type record struct {
	// body is the stored JSON, or its CEF.
	body  []byte
	event audit.Event
	// position is the sequence in the stream, and reply is where to acknowledge it.
	position uint64
	reply    string
}

func newRecord(stored []byte) record {
	r := record{body: stored}
	// The event only feeds headers. What this version cannot read of it must not hold up the trail.
	_ = json.Unmarshal(stored, &r.event)
	return r
}

// source reads the durable consumer.
type source struct {
	nc      *nats.Conn
	name    string
	metrics *Metrics
	// wait makes next wait for an event, where it would return none.
	wait bool
}

// next returns the oldest events that are not acknowledged, in order. JetStream
// hands out new events while older ones are out with a reader that died or on a
// connection that broke, so next goes on until it holds every one that is out.
func (s source) next(ctx context.Context) ([]record, error) {
	held := map[uint64]record{}
	for {
		program.Feed()
		consumer, err := s.consumer(ctx)
		if err != nil {
			return nil, err
		}
		info := consumer.CachedInfo()
		s.metrics.looked(info.NumPending + uint64(info.NumAckPending))
		count := int(min(info.NumPending, maxFetch))
		if missing := info.NumAckPending - len(held); missing > 0 {
			count, err = missing, s.recall(info, held)
		} else if len(held) > 0 || count == 0 && !s.wait {
			return slices.SortedFunc(maps.Values(held), func(a, b record) int { return cmp.Compare(a.position, b.position) }), nil
		}
		if err = errors.Join(err, fetch(ctx, consumer, max(count, 1), held)); err != nil {
			return nil, err
		}
	}
}

// consumer asks anew each time, for the state that comes with it.
func (s source) consumer(ctx context.Context) (jetstream.Consumer, error) {
	if s.nc.IsReconnecting() {
		return nil, errors.New("there is no connection to the master")
	}
	js, err := jetstream.NewWithAPIPrefix(s.nc, apiPrefix)
	if err != nil {
		return nil, err
	}
	return js.Consumer(ctx, streamName, s.name)
}

// recall asks the server to resend the unacknowledged events that are not in held. It sends a NAK
// to each one's acknowledgement subject. The server ignores a NAK for an acknowledged event.
func (s source) recall(info *jetstream.ConsumerInfo, held map[uint64]record) error {
	last := info.Delivered.Stream
	for position := max(info.AckFloor.Stream, last-min(last, maxRecall)) + 1; position <= last; position++ {
		if _, have := held[position]; have {
			continue
		}
		subject := fmt.Sprintf("$JS.ACK.%s.%s.1.%d.%d.0.0", streamName, s.name, position, info.Delivered.Consumer)
		if err := s.nc.Publish(subject, []byte("-NAK")); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, consumer jetstream.Consumer, count int, held map[uint64]record) error {
	ctx, cancel := context.WithTimeout(ctx, poll)
	defer cancel()
	batch, err := consumer.Fetch(count, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		r := newRecord(msg.Data())
		r.position, r.reply = meta.Sequence.Stream, msg.Reply()
		held[r.position] = r
	}
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// ack waits for the answer to the last acknowledgement, which the server takes in order.
func (s source) ack(ctx context.Context, records []record) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	last := len(records) - 1
	for _, r := range records[:last] {
		if err := s.nc.Publish(r.reply, nil); err != nil {
			return err
		}
	}
	_, err := s.nc.RequestWithContext(ctx, records[last].reply, nil)
	return err
}
