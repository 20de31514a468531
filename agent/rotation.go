package agent

import (
	"context"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func (a *Agent) handleRotation() {
	wire.CountSessions.Handle(a.conn, func(ctx context.Context, _ mtls.Identity, before map[string]time.Time) (int, error) {
		return a.engine.CountSessions(ctx, before)
	})
}
