package source

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

type metrics struct {
	fetches   *prometheus.CounterVec
	lastFetch prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) metrics {
	return metrics{
		fetches:   byOutcome(registry, "git_fetches_total", "Fetches of the pillar's branch.", string(audit.Succeeded), string(audit.Failed)),
		lastFetch: promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "git_last_success_timestamp_seconds", Help: "When a fetch last succeeded."}),
	}
}

// byOutcome starts each outcome at zero, or Prometheus would miss its first increase.
func byOutcome(registry prometheus.Registerer, name, help string, outcomes ...string) *prometheus.CounterVec {
	counters := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
	for _, outcome := range outcomes {
		counters.WithLabelValues(outcome)
	}
	return counters
}

func (m metrics) fetched(err error) {
	if err != nil {
		m.fetches.WithLabelValues(string(audit.Failed)).Inc()
		return
	}
	m.fetches.WithLabelValues(string(audit.Succeeded)).Inc()
	m.lastFetch.SetToCurrentTime()
}
