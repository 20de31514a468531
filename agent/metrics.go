package agent

import (
	"context"
	"crypto/x509"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

const metricPrefix = "pgpillar_agent_"

type metrics struct {
	registry                                       *prometheus.Registry
	succeeded, failed, statements, drift, refused  prometheus.Counter
	primary, backlog, pending, problems, converged prometheus.Gauge
	duration                                       prometheus.Histogram
	passwords                                      *passwordAge
	// probed is when PostgreSQL was last asked how it is.
	probed *atomic.Pointer[time.Time]
}

func newMetrics(registry *prometheus.Registry, a *Agent) metrics {
	auto := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: metricPrefix + name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return auto.NewGauge(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help})
	}
	runs := auto.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + "runs_total", Help: "Applies and drift checks."}, []string{"outcome"})
	m := metrics{
		registry:   registry,
		succeeded:  runs.WithLabelValues(string(audit.Succeeded)),
		failed:     runs.WithLabelValues(string(audit.Failed)),
		statements: counter("statements_total", "Statements that were committed."),
		drift:      counter("drift_statements_total", "Statements that were committed to repair drift."),
		refused:    counter("bundles_refused_total", "Bundles that were altered, misaddressed or out of date."),
		primary:    gauge("primary", "1 if the agent might write when it last looked."),
		backlog:    gauge("audit_backlog_events", "Audit events that wait on the node."),
		pending:    gauge("pending_statements", "Statements that the last run left undone."),
		problems:   gauge("problems", "Errors of the last run."),
		converged:  gauge("last_converged_timestamp_seconds", "When a run last ended with nothing left to do."),
		duration: auto.NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "run_duration_seconds", Help: "Time of applies and drift checks.", Buckets: prometheus.ExponentialBuckets(0.01, 3, 11),
		}),
		passwords: &passwordAge{agent: a, oldest: math.NaN()},
		probed:    new(atomic.Pointer[time.Time]),
	}
	m.probed.Store(new(time.Now()))
	m.expose(a)
	return m
}

// expose adds what is read from the agent at each scrape.
func (m metrics) expose(a *Agent) {
	gauge := func(name, help string, labels prometheus.Labels, read func() float64) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help, ConstLabels: labels}, read)
	}
	node := a.recipient.Node
	gauge("info", "The node's names.", prometheus.Labels{"cluster": node.Cluster, "node": node.Name}, func() float64 { return 1 })
	gauge("connected", "1 while the master's broker is reachable.", nil, func() float64 { return oneIf(a.conn.Connected()) })
	gauge("oldest_password_timestamp_seconds", "When the oldest managed password was set.", nil, m.passwords.read)
	certificate := func(name, help string, instant func(*x509.Certificate) time.Time) {
		gauge(name, help, nil, func() float64 {
			pair, _, err := a.config.TLS.Pair()
			if err != nil {
				return math.NaN()
			}
			return float64(instant(pair.Leaf).Unix())
		})
	}
	certificate("certificate_start_timestamp_seconds", "When the node's certificate became valid.", func(c *x509.Certificate) time.Time { return c.NotBefore })
	certificate("certificate_expiry_timestamp_seconds", "When the node's certificate expires.", func(c *x509.Certificate) time.Time { return c.NotAfter })
	for _, kind := range states.Types() {
		gauge("resources", "Resources in the release that is held.", prometheus.Labels{"kind": string(kind)}, func() float64 {
			if held := a.heldRelease(); held != nil {
				return float64(held.Desired.Count(kind))
			}
			return 0
		})
	}
}

func (m metrics) applied(release bundle.Release, result states.Result) {
	m.statements.Add(float64(len(result.Applied)))
	if release.Trigger == audit.ByDrift {
		m.drift.Add(float64(len(result.Applied)))
	}
}

func (m metrics) ran(release bundle.Release, result states.Result, run protocol.Run, started time.Time) {
	m.duration.Observe(run.Time.Sub(started).Seconds())
	m.applied(release, result)
	m.pending.Set(float64(run.Pending))
	m.problems.Set(float64(len(run.Problems)))
	m.passwords.stale.Store(true)
	if len(run.Problems) > 0 {
		m.failed.Inc()
		return
	}
	m.succeeded.Inc()
	if run.Pending == 0 {
		m.converged.SetToCurrentTime()
	}
}

func (m metrics) reported(report protocol.NodeReport) {
	m.primary.Set(oneIf(report.Primary))
	m.backlog.Set(float64(report.Backlog))
	m.probed.Store(new(time.Now()))
}

// passwordAge asks the ledger at most once for each run, so that scrapes put no load on the server.
type passwordAge struct {
	agent *Agent
	stale atomic.Bool

	mu     sync.Mutex
	oldest float64
}

func (p *passwordAge) read() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.agent.heldRelease()
	if held == nil || !p.stale.Swap(false) {
		return p.oldest
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	times, err := p.agent.engine.PasswordTimes(ctx)
	if err != nil {
		return p.oldest // The runs report a server that is away.
	}
	p.oldest = math.NaN()
	for name, set := range times {
		role, seconds := held.Desired.Roles[name], float64(set.Unix())
		if role.Password != nil && !role.Password.None && (math.IsNaN(p.oldest) || seconds < p.oldest) {
			p.oldest = seconds
		}
	}
	return p.oldest
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
