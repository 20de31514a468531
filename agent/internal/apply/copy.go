package apply

import (
	"context"
	"errors"
	"fmt"
)

// ErrNotACopy is returned under Config.IsCopy by every call that reaches a server which is not the cluster's.
var ErrNotACopy = errors.New("this server is under a standby scope, but is no copy of its cluster")

// checkCopy lets a replica be without a ledger, since the first apply may not have reached it.
func (c *cluster) checkCopy() error {
	switch {
	case !c.config.IsCopy:
	case c.cloneOf() != "":
		return fmt.Errorf("%w: its ledger belongs to cluster %q, not %q; enrol the node for the cluster that it follows", ErrNotACopy, c.cloneOf(), c.config.Cluster)
	case !c.head.Exists && !c.standby:
		return fmt.Errorf("%w: it takes writes, and has no ledger of cluster %q; enrol the node under its own scope, "+
			"or if it is that cluster, make the ledger with `pgpillar apply --dsn`", ErrNotACopy, c.config.Cluster)
	}
	return nil
}

// CheckCopy returns ErrNotACopy or nil. A server that cannot be asked passes, and is checked at each later call.
func (e *Engine) CheckCopy(ctx context.Context) error {
	if !e.config.IsCopy {
		return nil
	}
	if _, err := e.Probe(ctx); errors.Is(err, ErrNotACopy) {
		return err
	}
	return nil
}
