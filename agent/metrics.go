package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

type metrics struct {
	registry                    *prometheus.Registry
	runs                        *prometheus.CounterVec
	statements, refused         prometheus.Counter
	primary, pending, converged prometheus.Gauge
}

func newMetrics(registry *prometheus.Registry, a *Agent) metrics {
	auto := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return auto.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	auto.NewGaugeFunc(prometheus.GaugeOpts{Name: "pgpillar_agent_connected", Help: "1 while the master's broker is reachable."},
		func() float64 { return oneIf(a.conn.Connected()) })
	return metrics{
		registry:   registry,
		runs:       auto.NewCounterVec(prometheus.CounterOpts{Name: "pgpillar_agent_runs_total", Help: "Applies and drift checks."}, []string{"outcome"}),
		statements: counter("pgpillar_agent_statements_total", "Statements that were committed."),
		refused:    counter("pgpillar_agent_bundles_refused_total", "Bundles that were altered, misaddressed or out of date."),
		primary:    gauge("pgpillar_agent_primary", "1 if PostgreSQL was a primary when it was last asked."),
		pending:    gauge("pgpillar_agent_pending_statements", "Statements that the last run left undone."),
		converged:  gauge("pgpillar_agent_last_converged_timestamp_seconds", "When a run last ended with nothing left to do."),
	}
}

func (m metrics) ran(result states.Result, run wire.Run) {
	m.statements.Add(float64(len(result.Applied)))
	m.pending.Set(float64(run.Pending))
	if len(run.Problems) > 0 {
		m.runs.WithLabelValues(string(audit.Failed)).Inc()
		return
	}
	m.runs.WithLabelValues(string(audit.Succeeded)).Inc()
	if run.Pending == 0 {
		m.converged.SetToCurrentTime()
	}
}

func (m metrics) setPrimary(primary bool) { m.primary.Set(oneIf(primary)) }

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
