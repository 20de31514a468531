package control

import (
	"errors"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

type metrics struct {
	fetches     *prometheus.CounterVec
	lastFetch   prometheus.Gauge
	releases    *prometheus.CounterVec
	vaultErrors prometheus.Counter
	denials     prometheus.Counter
}

func newMetrics(c *Controller) metrics {
	auto := promauto.With(c.Registry)
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pgpillar_master_clusters_refused", Help: "Clusters whose latest commit is refused or blocked.",
	}, func() float64 {
		return c.count(func(err error) bool { return err != nil && !errors.Is(err, errNoPrimary) && !release.IsWaiting(err) })
	})
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pgpillar_master_clusters_waiting", Help: "Clusters whose latest commit lacks only approvals.",
	}, func() float64 { return c.count(release.IsWaiting) })
	return metrics{
		fetches: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "pgpillar_master_git_fetches_total", Help: "Fetches of the pillar's branch.",
		}, []string{"outcome"}),
		lastFetch: auto.NewGauge(prometheus.GaugeOpts{
			Name: "pgpillar_master_git_last_success_timestamp_seconds", Help: "When a fetch last succeeded.",
		}),
		releases: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "pgpillar_master_releases_total", Help: "Releases that were issued, refused or made to wait.",
		}, []string{"outcome"}),
		denials: auto.NewCounter(prometheus.CounterOpts{
			Name: "pgpillar_master_policy_denials_total", Help: "Findings that blocked a commit.",
		}),
		vaultErrors: auto.NewCounter(prometheus.CounterOpts{
			Name: "pgpillar_master_vault_errors_total", Help: "Times that a cluster's secrets could not be had from Vault.",
		}),
	}
}

func (m metrics) fetched(err error) {
	if err != nil {
		m.fetches.WithLabelValues(string(audit.Failed)).Inc()
		return
	}
	m.fetches.WithLabelValues(string(audit.Succeeded)).Inc()
	m.lastFetch.SetToCurrentTime()
}

// count says of how many clusters the head's error is of a kind.
func (c *Controller) count(is func(error) bool) (count float64) {
	c.mu.Lock()
	clusters := slices.Collect(maps.Values(c.clusters))
	c.mu.Unlock()
	for _, cluster := range clusters {
		if is(cluster.lastAttempt().err) {
			count++
		}
	}
	return count
}
