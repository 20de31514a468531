package control

import (
	"context"
	"fmt"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// ChainEnds asks each cluster's ledger for the last event that it has handed over, and says which could not tell.
func (c *Controller) ChainEnds(ctx context.Context) (ends map[string]audit.Link, unchecked []wire.TrailFinding) {
	clusters := c.known(nil)
	ends = map[string]audit.Link{}
	for i, nodes := range release.ForEach(clusters, atOnce, func(cluster fleet.Cluster) []node { return c.probe(ctx, cluster.Name) }) {
		finding := wire.TrailFinding{Kind: wire.TrailUnchecked, Source: audit.ClusterSource(clusters[i].Name)}
		switch primary, err := primaryOf(nodes); {
		case err != nil:
			finding.Message = "the latest events were not compared with the ledger: " + err.Error()
		case primary.status.Backlog > 0:
			finding.Message = fmt.Sprintf("%d events wait in the ledger", primary.status.Backlog)
		case primary.status.LastEvent.Number > 0:
			ends[clusters[i].Name] = primary.status.LastEvent
		}
		if finding.Message != "" {
			unchecked = append(unchecked, finding)
		}
	}
	return ends, unchecked
}
