package agent

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// stuckAfter is well past all that one report to the master may wait for.
const stuckAfter = 10 * time.Minute

// Check reads the keys, certificates and patroni.yml that c names. It contacts and changes nothing.
func (c Config) Check() error {
	if err := errors.Join(c.validate(), c.HTTP.Check()); err != nil {
		return err
	}
	a := &Agent{config: c}
	if err := a.loadKeys(context.Background()); err != nil {
		return err
	}
	_, _, err := c.openServer(a.recipient.Node, nil)
	return err
}

// Alive fails if the agent has stopped looking at its server. An absent master or
// server, or a long apply, is no failure, because a restart would not help.
func (a *Agent) Alive() error {
	a.heldRelease() // Never returns from a deadlock.
	if idle := time.Since(*a.metrics.probed.Load()); idle > a.config.Interval+stuckAfter {
		return fmt.Errorf("PostgreSQL was last probed %s ago", idle.Round(time.Second))
	}
	return nil
}

// probeWhileDisconnected keeps the metrics and Alive current while there is no master to report to.
func (a *Agent) probeWhileDisconnected(ctx context.Context) {
	if !a.conn.Connected() {
		a.report(ctx)
	}
}
