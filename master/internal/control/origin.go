package control

import (
	"context"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

type origin struct{}

func (c *Controller) loadOrigins() (err error) {
	c.origins, err = store.Load[origin](c.Store, "origin")
	return err
}

func (c *cluster) noteOrigins(context.Context, *release.Candidate, wire.Release, *review) error {
	return nil
}
