package source

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// ReleaseLog records whether each commit was released, in the trail and in a metric.
type ReleaseLog struct {
	trail    trail.Recorder
	releases *prometheus.CounterVec
}

// NewReleaseLog registers the metric.
func NewReleaseLog(recorder trail.Recorder, registry prometheus.Registerer) ReleaseLog {
	return ReleaseLog{recorder, byOutcome(registry, "releases_total", "Releases that were issued, refused or made to wait.", "issued", string(audit.Refused), string(protocol.StateWaiting))}
}

// Issued records the events of a release.
func (l ReleaseLog) Issued(ctx context.Context, events []audit.Event) error {
	err := l.trail.RecordAll(ctx, events)
	if err == nil {
		l.releases.WithLabelValues("issued").Inc()
	}
	return err
}

// Refused records that a commit is not released to one cluster, or with "" to any.
func (l ReleaseLog) Refused(ctx context.Context, cluster string, commit git.Commit, phase protocol.State, why error, held ...audit.Change) {
	kind, outcome, data := audit.ReleaseRefused, string(audit.Refused), RefusalData(cluster, commit)
	switch phase {
	case protocol.StateWaiting:
		kind, outcome, data.Outcome = audit.ReleaseWaiting, string(protocol.StateWaiting), audit.Waiting
	case protocol.StateHalted:
		kind = audit.RolloutHalted
	default:
	}
	l.releases.WithLabelValues(outcome).Inc()
	data.Message, data.Changes = why.Error(), held
	l.trail.RecordOrLog(ctx, audit.New(audit.MasterSource, kind, "", data))
}

// RefusalData is what all events about a refused commit have.
func RefusalData(cluster string, commit git.Commit) audit.Data {
	return audit.Data{Actor: audit.MasterActor, Trigger: audit.ByCommit, Outcome: audit.Refused, Cluster: cluster, Commit: commit.ID, Author: commit.Author}
}
