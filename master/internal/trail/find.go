package trail

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/journal"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

// PositionBefore is the position after which the first event of an instant or later lies. With no such event, it is the end.
// It goes by the events' own times, since a restore stores them all anew.
func (t *Trail) PositionBefore(ctx context.Context, since time.Time) (uint64, error) {
	floor, err := t.Before(ctx, since.Add(-clockSkew))
	if err != nil {
		return 0, err
	}
	found := t.End()
	err = t.Each(ctx, floor, found, func(position uint64, event audit.Event) error {
		if event.Time.Before(since) {
			return nil
		}
		found = position - 1
		return journal.ErrEnough
	})
	return found, err
}

// FirstIssued tells which of the identities got a key first. It is empty if the trail has that for none of them.
func (t *Trail) FirstIssued(ctx context.Context, identities []string) (first string, err error) {
	err = t.Scan(ctx, masterSubject, 0, t.End(), func(entry journal.Entry) error {
		var event audit.Event
		if json.Unmarshal(entry.Data, &event) == nil && event.Type == audit.KeyIssued && slices.Contains(identities, event.Subject) {
			first = event.Subject
			return journal.ErrEnough
		}
		return nil
	})
	return first, err
}
