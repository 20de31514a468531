package agent

import (
	"context"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Catalog reads what decides who reaches a table, and writes nothing.
func (e *Engine) Catalog(ctx context.Context, request wire.CatalogRequest) (wire.Catalog, error) {
	return e.engine.Catalog(ctx, request)
}

func (a *Agent) handleReview() {
	a.handleRotation()
	wire.ReadCatalog.Handle(a.conn, func(ctx context.Context, _ mtls.Identity, request wire.CatalogRequest) (wire.Catalog, error) {
		return a.engine.Catalog(ctx, request)
	})
}
