package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/policy"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// WhoCan lists the paths to a table in the next few chosen clusters.
func (c *Controller) WhoCan(ctx context.Context, _ mtls.Identity, request wire.WhoCanRequest) ([]wire.TableAccess, error) {
	clusters, err := c.choose(c.currentBranch().fleet, request.Target)
	clusters = slices.DeleteFunc(clusters, func(cluster fleet.Cluster) bool { return cluster.Name <= request.After })
	return release.ForEach(clusters[:min(len(clusters), access.CatalogsAtOnce)], access.CatalogsAtOnce, func(chosen fleet.Cluster) wire.TableAccess {
		return c.peek(chosen.Name).toReview(ctx, chosen).WhoCan(ctx, request)
	}), err
}

// ReviewAccess gives a function for each chosen cluster that reads it.
func (c *Controller) ReviewAccess(target string) ([]access.Source, error) {
	clusters, err := c.choose(c.currentBranch().fleet, target)
	sources := make([]access.Source, len(clusters))
	for i, chosen := range clusters {
		sources[i] = func(ctx context.Context) access.Review { return c.peek(chosen.Name).toReview(ctx, chosen).Review(ctx) }
	}
	return sources, err
}

// toReview goes by the release in force, since a head that waits has given nobody anything.
func (c *cluster) toReview(ctx context.Context, listed fleet.Cluster) access.Cluster {
	inForce, _ := c.Store.Releases.Get(c.name)
	subject := access.Cluster{Name: c.name, Env: listed.Env, Commit: inForce.LastGood, Pillar: &compile.State{}, Now: time.Now().UTC().Truncate(time.Second)}
	candidate, pillarErr := c.lastGood(ctx)
	if candidate != nil {
		subject.Pillar, subject.History = candidate.State, c.originHistory()
	}
	subject.Read = func(ctx context.Context, request wire.CatalogRequest) (wire.Catalog, error) {
		if pillarErr != nil {
			return wire.Catalog{}, fmt.Errorf("reading the pillar of the release in force: %w", pillarErr)
		}
		primary, err := primaryOf(c.probe(ctx, c.name))
		if err != nil {
			return wire.Catalog{}, err
		}
		return ask(ctx, primary, wire.ReadCatalog, request)
	}
	if rules := c.currentBranch().rules.accepted; rules != nil {
		subject.Exceptions = rules.Policies.OpenExceptions(policy.Cluster{Name: c.name, Env: listed.Env}, subject.Now)
	}
	consent, _ := c.Store.Consents.Get(c.name)
	for _, override := range consent.Overrides {
		if override.Released {
			subject.Exceptions = append(subject.Exceptions, wire.Finding{Override: &override.Waiver})
		}
	}
	return subject
}
