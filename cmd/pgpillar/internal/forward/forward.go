// Package forward delivers the audit trail to syslog, Splunk or a file: in
// order, and at least once. It keeps no state; the consumer remembers the position.
package forward

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	// maxBatchSize keeps a request below the 1,000,000 bytes of the strictest Splunk, even if escaping doubles it.
	maxBatchSize = 400_000
	maxRetryWait = 30 * time.Second
	// stopGrace lets a delivery under way end, so that a restart does not repeat it.
	stopGrace = 5 * time.Second
)

// Sink is a destination.
type Sink interface {
	// deliver returns nil only once the destination has all of records.
	deliver(ctx context.Context, records []record) error
}

// Forwarder moves events from the SIEM's consumer to a Sink.
type Forwarder struct {
	Endpoint wire.Endpoint
	// Consumer, if set, must be the one that the master has for this SIEM.
	Consumer string
	// Since, if set, has the events from that time on delivered again.
	Since time.Time
	Sink  Sink
	// CEF is set for that format, in place of the stored JSON.
	CEF bool
	// Once ends Run when no event is left, or at the first failure.
	Once    bool
	Log     *slog.Logger
	Metrics *Metrics
}

// Run forwards until ctx ends, and returns how many events it delivered.
func (f Forwarder) Run(ctx context.Context) (delivered int, err error) {
	if err := f.checkHolder(); err != nil {
		return 0, err
	}
	master, stop, err := f.dialMaster(ctx)
	if err != nil {
		return 0, err
	}
	defer stop()
	program.Ready("Forwarding")
	consumer, err := f.openConsumer(ctx, master)
	if err != nil {
		return 0, err
	}
	conn, err := f.dialTrail(consumer)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	from := source{nc: conn.NATS(), name: consumer, wait: !f.Once, metrics: f.Metrics}
	for {
		var records []record
		err := f.retry(ctx, "reading the trail", func() (err error) {
			records, err = from.next(ctx)
			return err
		})
		if err != nil || len(records) == 0 {
			return delivered, err
		}
		for _, batch := range f.batches(records) {
			if err := f.retry(ctx, "delivering events", func() error { return f.deliver(ctx, from, batch) }); err != nil {
				return delivered, err
			}
			delivered += len(batch)
		}
	}
}

func (f Forwarder) checkHolder() error {
	holder, err := f.Endpoint.TLS.Holder()
	if err == nil && holder.Kind != mtls.SIEM {
		return fmt.Errorf("%s is the certificate of %s; forwarding needs the configuration that `pgpillar key issue siem/NAME` writes", f.Endpoint.TLS.CertFile, holder)
	}
	return err
}

func (f Forwarder) dialTrail(consumer string) (*wire.Conn, error) {
	f.Endpoint.ForConsumer = consumer
	if f.Once {
		return f.Endpoint.Dial()
	}
	return f.Endpoint.KeepDialing(f.Log, func() {})
}

// batches gives records their format, and groups them by size.
func (f Forwarder) batches(records []record) (batches [][]record) {
	start, size := 0, 0
	for i := range records {
		if f.CEF {
			records[i].body = cef(records[i])
		}
		if size += len(records[i].body); size > maxBatchSize && i > start {
			batches = append(batches, records[start:i])
			start, size = i, len(records[i].body)
		}
	}
	return append(batches, records[start:])
}

func (f Forwarder) deliver(ctx context.Context, from source, batch []record) error {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	if err := f.Sink.deliver(graceful, batch); err != nil {
		return err
	}
	f.Metrics.delivered.Add(float64(len(batch)))
	f.Metrics.lastDelivery.SetToCurrentTime()
	f.Log.Debug("delivered", "events", len(batch), "position", batch[len(batch)-1].position)
	if err := from.ack(graceful, batch); err != nil {
		f.Log.Warn("delivered events may come again, as the master did not confirm their acknowledgement", "error", err)
	}
	return nil
}

// retry never gives up on an error, since even a refused token can be fixed, and skipping would lose events.
func (f Forwarder) retry(ctx context.Context, doing string, attempt func() error) error {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 200*time.Millisecond, maxRetryWait
	for failures := 0; ctx.Err() == nil; failures++ {
		program.Feed()
		err := attempt()
		switch {
		case err == nil:
			f.Metrics.succeeded()
			if failures > 0 {
				f.Log.Info("recovered", "doing", doing, "failures", failures)
			}
			return nil
		case f.Once || errors.Is(err, nats.ErrConnectionClosed): // The client does not dial a closed one again.
			return fmt.Errorf("%s: %w", doing, err)
		case ctx.Err() == nil:
			f.Metrics.failed(fmt.Errorf("%s: %w", doing, err))
			f.Log.Warn("failed, and will try again", "doing", doing, "error", err)
			daemon.Sleep(ctx, waits.NextBackOff())
		}
	}
	return ctx.Err()
}
