package master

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

// refusals records the connections and requests that the master turns away.
type refusals struct {
	master *term
	count  prometheus.Counter
	// recent holds each refusal for refusalQuiet.
	recent sync.Map
}

type refusal struct {
	peer mtls.Identity
	why  string
}

func newRefusals(m *term) *refusals {
	return &refusals{master: m, count: promauto.With(m.registry).NewCounter(prometheus.CounterOpts{
		Name: "pgpillar_master_access_refused_total", Help: "Connections and requests that were turned away.",
	})}
}

// record returns why, having put it on the record.
func (r *refusals) record(ctx context.Context, peer mtls.Identity, why error) error {
	r.count.Inc()
	key := refusal{peer, why.Error()}
	if _, repeated := r.recent.LoadOrStore(key, struct{}{}); repeated {
		return why
	}
	time.AfterFunc(refusalQuiet, func() { r.recent.Delete(key) })
	r.master.log.Warn("access refused", "peer", peer.String(), "error", why)
	data := audit.Data{Actor: peer.String(), Outcome: audit.Refused, Cluster: peer.Cluster, Message: why.Error()}
	if err := r.master.trail.Record(ctx, audit.AccessRefused, "", data); err != nil {
		r.master.log.Error("could not record a refusal", "error", err)
	}
	return why
}
