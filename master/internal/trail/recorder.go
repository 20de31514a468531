package trail

import (
	"context"
	"log/slog"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

// Appender is the part of a Trail that takes the master's own events.
type Appender interface {
	RecordAll(ctx context.Context, events []audit.Event) error
	Room(ctx context.Context, cluster string) error
}

// Recorder is how the master's services write to the trail.
type Recorder struct {
	Appender
	Log *slog.Logger
}

// Record stores one event.
func (r Recorder) Record(ctx context.Context, kind audit.Type, subject string, data audit.Data) error {
	return r.RecordAll(ctx, []audit.Event{audit.New(audit.MasterSource, kind, subject, data)})
}

// RecordOrLog is for refusals, which hold even if they cannot be recorded.
func (r Recorder) RecordOrLog(ctx context.Context, events ...audit.Event) {
	if err := r.RecordAll(ctx, events); err != nil && ctx.Err() == nil {
		r.Log.Error("could not record a refusal", "error", err)
	}
}
