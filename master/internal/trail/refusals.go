package trail

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// refusalQuiet keeps a peer that retries in a loop from filling the trail.
const refusalQuiet = 10 * time.Minute

// Refusals records the connections and requests that the master turns away.
type Refusals struct {
	trail Recorder
	count prometheus.Counter
	// recent holds each refusal for refusalQuiet.
	recent sync.Map
}

type refusal struct {
	peer mtls.Identity
	why  string
}

// NewRefusals registers their metric.
func NewRefusals(trail Recorder, metrics prometheus.Registerer) *Refusals {
	return &Refusals{trail: trail, count: promauto.With(metrics).NewCounter(prometheus.CounterOpts{
		Name: "access_refused_total", Help: "Connections and requests that were turned away.",
	})}
}

// Record returns why, after it has recorded it.
func (r *Refusals) Record(ctx context.Context, peer mtls.Identity, why error) error {
	r.count.Inc()
	key := refusal{peer, why.Error()}
	if _, repeated := r.recent.LoadOrStore(key, struct{}{}); repeated {
		return why
	}
	time.AfterFunc(refusalQuiet, func() { r.recent.Delete(key) })
	r.trail.Log.Warn("access refused", "peer", peer.String(), "error", why)
	data := audit.Data{Actor: peer.String(), Outcome: audit.Refused, Cluster: peer.Cluster, Message: why.Error()}
	r.trail.RecordOrLog(ctx, audit.New(audit.MasterSource, audit.AccessRefused, "", data))
	return why
}
