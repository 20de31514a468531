package trail

import (
	"context"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/journal"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const firstWindow = 1024

// relay is the end of one cluster's subject.
type relay struct {
	mu       sync.Mutex
	known    bool
	position uint64
	hash     string
}

// Relay stores an agent's events as those of its cluster, whatever they claim.
// It passes over those that it has already, however long ago they came.
func (t *Trail) Relay(ctx context.Context, sender mtls.Identity, events []audit.Event) error {
	subject := clusterSubject(sender.Cluster)
	for i := range events {
		events[i].Source = audit.ClusterSource(sender.Cluster)
		events[i].Sender = sender.String()
		events[i].Data.Cluster = sender.Cluster
	}
	entry, _ := t.relays.LoadOrStore(subject, &relay{})
	r := entry.(*relay)
	r.mu.Lock()
	defer r.mu.Unlock()
	events, err := t.unseen(ctx, subject, r, events)
	if err != nil || len(events) == 0 {
		return err
	}
	if err := t.room(ctx, subject, ordinaryShare); err != nil {
		return err
	}
	t.mu.Lock()
	stored, end, err := t.enqueue(subject, events)
	t.mu.Unlock()
	if err != nil {
		return err
	}
	r.position, r.hash = end, events[len(events)-1].Hash
	return stored()
}

// unseen looks back as far as the event that these follow, for no copy of them can lie before that.
func (t *Trail) unseen(ctx context.Context, subject string, r *relay, events []audit.Event) ([]audit.Event, error) {
	if !r.known {
		last, err := t.Last(ctx, subject)
		if err != nil {
			return nil, err
		}
		r.known, r.position, r.hash = true, last.Position, markOf(last).Hash
	}
	if len(events) == 0 {
		return nil, nil
	}
	seen := map[string]bool{}
	for _, event := range events {
		seen[event.ID] = false
	}
	anchor := events[0].Previous
	anchored := anchor != "" && anchor == r.hash
	for end, window := r.position, uint64(firstWindow); end > 0 && !anchored; window *= 4 {
		start := end - min(end, window)
		err := t.Scan(ctx, subject, start, end, func(entry journal.Entry) error {
			m := markOf(entry)
			if _, wanted := seen[m.ID]; wanted {
				seen[m.ID] = true
			}
			anchored = anchored || anchor != "" && m.Hash == anchor
			return nil
		})
		if err != nil {
			return nil, err
		}
		end = start
	}
	return slices.DeleteFunc(events, func(event audit.Event) bool {
		repeated := seen[event.ID]
		seen[event.ID] = true
		return repeated
	}), nil
}
