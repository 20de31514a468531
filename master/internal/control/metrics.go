package control

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const metricPrefix = "pgpillar_master_"

type metrics struct {
	fetches, releases    *prometheus.CounterVec
	vaultErrors, denials prometheus.Counter
	lastFetch            prometheus.Gauge
	// tried is when a fetch last ended, well or not.
	tried *atomic.Pointer[time.Time]
}

func newMetrics(c *Controller) metrics {
	auto := promauto.With(c.Registry)
	// Each outcome starts at zero, or Prometheus would miss its first increase.
	byOutcome := func(name, help string, outcomes ...string) *prometheus.CounterVec {
		counters := auto.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, []string{"outcome"})
		for _, outcome := range outcomes {
			counters.WithLabelValues(outcome)
		}
		return counters
	}
	m := metrics{
		fetches:     byOutcome("git_fetches_total", "Fetches of the pillar's branch.", string(audit.Succeeded), string(audit.Failed)),
		releases:    byOutcome("releases_total", "Releases that were issued, refused or made to wait.", "issued", string(audit.Refused), string(wire.StateWaiting)),
		denials:     auto.NewCounter(prometheus.CounterOpts{Name: metricPrefix + "policy_denials_total", Help: "Findings that blocked a commit."}),
		vaultErrors: auto.NewCounter(prometheus.CounterOpts{Name: metricPrefix + "vault_errors_total", Help: "Times that a cluster's secrets could not be had from Vault."}),
		lastFetch:   auto.NewGauge(prometheus.GaugeOpts{Name: metricPrefix + "git_last_success_timestamp_seconds", Help: "When a fetch last succeeded."}),
		tried:       new(atomic.Pointer[time.Time]),
	}
	m.tried.Store(new(time.Now()))
	c.exposeClusters()
	return m
}

// exposeClusters adds what is summed over the clusters at each scrape.
func (c *Controller) exposeClusters() {
	sum := func(name, help string, labels prometheus.Labels, of func(*cluster) int) {
		promauto.With(c.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help, ConstLabels: labels},
			func() float64 { return c.sum(of) })
	}
	count := func(name, help string, is func(*cluster) bool) {
		sum(name, help, nil, func(c *cluster) int {
			if is(c) {
				return 1
			}
			return 0
		})
	}
	count("clusters", "Clusters that are listed or have an agent.", func(*cluster) bool { return true })
	count("clusters_refused", "Clusters whose latest commit is refused or blocked.", (*cluster).isRefused)
	count("clusters_suspended", "Clusters that an operator has frozen.", (*cluster).isSuspended)
	count("clusters_waiting", "Clusters whose latest commit lacks only approvals.", headIs(release.IsWaiting))
	count("clusters_queued", "Clusters that wait their turn in a rollout.", headIs(isQueued))
	count("clusters_halted", "Clusters that a halted rollout has not reached.", headIs(isHalted))
	count("clusters_vault_failing", "Clusters whose secrets could not be had from Vault.", headIs(func(err error) bool { return errors.Is(err, pillar.ErrVault) }))
	for _, kind := range states.Types() {
		sum("resources", "Resources in the releases in force.", prometheus.Labels{"kind": string(kind)}, func(c *cluster) int {
			if released := c.released.Load(); released != nil {
				return released.Desired.Count(kind)
			}
			return 0
		})
	}
}

func (c *cluster) isSuspended() bool { return c.ordersOf(c.name).Suspension.Active }

// isRefused leaves out what another gauge counts as a wait.
func (c *cluster) isRefused() bool {
	err := c.lastAttempt().err
	return err != nil && !errors.Is(err, errNoPrimary) && !release.IsWaiting(err) && !isQueued(err) && !isHalted(err) && !c.isSuspended()
}

func headIs(is func(error) bool) func(*cluster) bool {
	return func(c *cluster) bool { return is(c.lastAttempt().err) }
}

func (c *Controller) sum(of func(*cluster) int) (sum float64) {
	for _, cluster := range c.known(c.currentBranch().fleet) {
		sum += float64(of(c.peek(cluster.Name)))
	}
	return sum
}

func (m metrics) fetched(err error) {
	m.tried.Store(new(time.Now()))
	if err != nil {
		m.fetches.WithLabelValues(string(audit.Failed)).Inc()
		return
	}
	m.fetches.WithLabelValues(string(audit.Succeeded)).Inc()
	m.lastFetch.SetToCurrentTime()
}
