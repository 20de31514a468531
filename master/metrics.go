package master

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// scrapePatience is well within Prometheus's own timeout.
const scrapePatience = 3 * time.Second

// exposeMetrics adds those of the trail and the certificates. The controller has the clusters'.
func (m *term) exposeMetrics(ctx context.Context) error {
	auto := promauto.With(m.registry)
	gauge := func(name, help string, labels prometheus.Labels, read func() float64) {
		auto.NewGaugeFunc(prometheus.GaugeOpts{Name: "pgpillar_master_" + name, Help: help, ConstLabels: labels}, read)
	}
	gauge("audit_used_ratio", "How much of audit.max_megabytes is used.", nil, m.trail.Fullness)
	gauge("audit_backlog_events", "Events that the SIEM which is furthest behind has not acknowledged.", nil, func() float64 { return m.backlog(ctx) })
	for _, kind := range []mtls.Kind{mtls.Agent, mtls.Operator, mtls.SIEM} {
		gauge("enrolled", "Identities that may connect.", prometheus.Labels{"kind": string(kind)}, func() float64 { return m.countEnrolled(kind) })
	}
	for _, kind := range []string{"authority", "broker", string(mtls.Agent), string(mtls.Operator), string(mtls.SIEM)} {
		gauge("certificate_expiry_timestamp_seconds", "When the first certificate of a kind expires.", prometheus.Labels{"kind": kind}, func() float64 {
			if end, known := m.expiries()[kind]; known {
				return float64(end.Unix())
			}
			return math.NaN()
		})
	}
	rotations := auto.NewCounter(prometheus.CounterOpts{Name: "pgpillar_master_password_rotations_total", Help: "Rotations on the audit trail."})
	m.trail.Observe(func(event audit.Event) {
		if event.Type == audit.PasswordRotated {
			rotations.Inc()
		}
	})
	return nil
}

func (m *term) backlog(ctx context.Context) float64 {
	ctx, cancel := context.WithTimeout(ctx, scrapePatience)
	defer cancel()
	var most uint64
	for _, id := range m.siemKeys() {
		events, err := m.siems.backlog(ctx, id)
		if err != nil {
			return math.NaN()
		}
		most = max(most, events)
	}
	return float64(most)
}

func (m *term) countEnrolled(kind mtls.Kind) (count float64) {
	for _, enrolment := range m.store.Enrolments.All() {
		if enrolment.Identity.Kind == kind {
			count++
		}
	}
	return count
}
