package trail

import (
	"context"
	"fmt"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// leastHash keeps a small counter from being taken for the start of a hash.
const leastHash = 6

// Releases pairs what the master issued to the chosen clusters with what their agents reported.
func (t *Trail) Releases(ctx context.Context, request wire.HistoryRequest, chosen func(cluster string) bool) ([]wire.PastRelease, error) {
	issues := func(event audit.Event) bool {
		return event.Type == audit.ReleaseIssued && event.Source == audit.MasterSource &&
			!event.Time.Before(request.Since) && chosen(event.Data.Cluster) && names(request.Release, event.Data)
	}
	after, err := t.start(ctx, wire.AuditRequest{Last: &request.Last, AuditFilter: wire.AuditFilter{Since: request.Since}}, issues)
	if err != nil {
		return nil, err
	}
	var releases []wire.PastRelease
	index := map[[2]string]int{}
	err = t.Each(ctx, after, t.End(), func(_ uint64, event audit.Event) error {
		key := [2]string{event.Data.Cluster, event.Data.Generation}
		if i, known := index[key]; issues(event) {
			index[key], releases = len(releases), append(releases, issued(event))
		} else if known && releases[i].Outcome != audit.Succeeded {
			hear(&releases[i], event, request.Release != "")
		}
		return nil
	})
	return releases, err
}

func names(release string, d audit.Data) bool {
	return release == "" || d.Generation == release || strings.HasSuffix(d.Generation, "."+release) ||
		len(release) >= leastHash && strings.HasPrefix(d.Commit, strings.ToLower(release))
}

func issued(event audit.Event) wire.PastRelease {
	d := event.Data
	r := wire.PastRelease{
		Time: event.Time, Cluster: d.Cluster, Commit: d.Commit, Actor: d.Actor, Trigger: d.Trigger, Outcome: wire.Unreported,
		Author: d.Author, Authors: d.Authors, Approvers: d.Approvers, Content: d.Content, Reason: d.Reason,
	}
	_, _ = fmt.Sscanf(d.Generation, "%d.%d", &r.Generation.Epoch, &r.Generation.Counter) // The master wrote it.
	return r
}

func hear(r *wire.PastRelease, event audit.Event, withStatements bool) {
	switch d := event.Data; {
	case event.Type == audit.ReleaseApplied, event.Type == audit.ReleaseRefused:
		r.Outcome, r.Node, r.Message = d.Outcome, d.Node, d.Message
	case event.Type == audit.StatementExecuted && withStatements:
		r.Statements = append(r.Statements, wire.PastStatement{Address: event.Subject, Database: d.Database, SQL: d.SQL, Outcome: d.Outcome, Message: d.Message})
	}
}
