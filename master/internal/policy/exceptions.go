package policy

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// OpenExceptions lists those that a cluster could use now, each as the finding that it lets pass.
func (s *Set) OpenExceptions(cluster Cluster, now time.Time) (open []protocol.Finding) {
	for _, e := range s.exceptions {
		if f := (protocol.Finding{Policy: e.policy, Address: e.address, Exception: &e.Waiver}); e.covers(f, cluster) && now.Before(e.Expires) {
			open = append(open, f)
		}
	}
	return open
}
