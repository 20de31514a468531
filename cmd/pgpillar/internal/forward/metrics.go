package forward

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics say how a forwarder is doing.
type Metrics struct {
	delivered, failures            prometheus.Counter
	backlog, failing, lastDelivery prometheus.Gauge
	// trouble is why the forwarder is not ready, or nil.
	trouble atomic.Pointer[error]
}

// NewMetrics adds a forwarder's metrics to registry.
func NewMetrics(registry *prometheus.Registry) *Metrics {
	const prefix = "pgpillar_forwarder_"
	auto := promauto.With(registry)
	m := &Metrics{
		delivered:    auto.NewCounter(prometheus.CounterOpts{Name: prefix + "events_delivered_total", Help: "Events that the destination has taken."}),
		failures:     auto.NewCounter(prometheus.CounterOpts{Name: prefix + "failures_total", Help: "Attempts to read or to deliver that failed."}),
		backlog:      auto.NewGauge(prometheus.GaugeOpts{Name: prefix + "backlog_events", Help: "Events that were not acknowledged at the last check."}),
		failing:      auto.NewGauge(prometheus.GaugeOpts{Name: prefix + "failing", Help: "1 while reading or delivering fails."}),
		lastDelivery: auto.NewGauge(prometheus.GaugeOpts{Name: prefix + "last_delivery_timestamp_seconds", Help: "When the destination last took events."}),
	}
	m.trouble.Store(new(errors.New("the forwarder has not reached the master yet")))
	return m
}

// Ready is nil unless the last attempt to read or to deliver has failed.
func (m *Metrics) Ready(context.Context) error {
	if err := m.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

func (m *Metrics) failed(err error) {
	m.failures.Inc()
	m.failing.Set(1)
	m.trouble.Store(&err)
}

func (m *Metrics) succeeded() {
	m.failing.Set(0)
	m.trouble.Store(nil)
}

// looked notes an answer from the consumer. That counts as a success, since a read of a quiet trail never ends.
func (m *Metrics) looked(backlog uint64) {
	m.backlog.Set(float64(backlog))
	m.succeeded()
}
