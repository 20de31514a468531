package disk

import (
	"slices"
	"sync/atomic"

	"github.com/pgpillar/pgpillar/master/internal/journal"
)

// Cluster is the disks of external servers, as they last reported them. They are not the master's, so it has no reserve there.
type Cluster struct {
	journal.NoDisk
	Servers int
	spaces  atomic.Pointer[[]Space]
}

// Report replaces what is known.
func (c *Cluster) Report(spaces []Space) { c.spaces.Store(&spaces) }

// Spaces gives what was last reported.
func (c *Cluster) Spaces() []Space {
	if spaces := c.spaces.Load(); spaces != nil {
		return slices.Clone(*spaces)
	}
	return nil
}

// Room is ErrFull while the servers have only their headroom left.
func (c *Cluster) Room() error { return ClusterRoom(c.Spaces(), c.Servers) }
