package trail

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/master/internal/journal"
)

// storeHeader is how far the store was on disk when the master recorded an event.
// The event's own record comes later, so a crash between the two is no loss.
const storeHeader = "Pgpillar-Store"

// FollowStore has each later event of the master's say what storeEnd then gives.
func (t *Trail) FollowStore(storeEnd func() uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.storeEnd = storeEnd
}

// SeenStorePosition is the store's position as of the master's last event. It is 0 after
// a restore, after a version that noted none, and once that event has expired.
func SeenStorePosition(ctx context.Context, js jetstream.JetStream, disk journal.Disk) (uint64, error) {
	reader, err := journal.Read(ctx, js, disk, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	last, err := reader.Last(ctx, masterSubject)
	position, _ := strconv.ParseUint(last.Header.Get(storeHeader), 10, 64)
	return position, err
}
