package trail

import (
	"context"

	"github.com/pgpillar/pgpillar/pkg/wire"
)

func (t *Trail) ReleasesWithin(ctx context.Context, request wire.HistoryRequest, limit int) ([]wire.PastRelease, error) {
	return t.releases(ctx, request, func(string) bool { return true }, limit)
}
