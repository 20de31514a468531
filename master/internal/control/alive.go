package control

import (
	"fmt"
	"time"
)

// Alive fails if no fetch has ended for well past all that one may wait for.
func (c *Controller) Alive() error {
	c.currentBranch() // Never returns from a deadlock.
	if idle := time.Since(*c.metrics.tried.Load()); idle > c.Poll+3*fetchTimeout {
		return fmt.Errorf("the last fetch of the pillar ended %s ago", idle.Round(time.Second))
	}
	return nil
}
