package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	maxHistory = 100_000
	// subjectPatience bounds the search for commits that the cache lacks, so that history works while git does not.
	subjectPatience = 3 * time.Second
)

// History lists past releases. A target also matches, by name, clusters that have left the fleet.
func (c *Controller) History(ctx context.Context, _ mtls.Identity, request wire.HistoryRequest) ([]wire.PastRelease, error) {
	if request.Last == 0 || request.Last > maxHistory {
		return nil, fmt.Errorf("ask for between 1 and %d releases; `pgpillar audit list` has no limit", maxHistory)
	}
	listed := c.currentBranch().fleet
	clusters, unmatched := c.choose(listed, request.Target)
	if unmatched != nil && !errors.Is(unmatched, errNoMatch) {
		return nil, unmatched
	}
	chosen := map[string]bool{}
	for _, cluster := range c.known(listed) {
		chosen[cluster.Name] = false
	}
	for _, cluster := range clusters {
		chosen[cluster.Name] = true
	}
	byName, nameErr := pillar.ParseTarget(request.Target, nil)
	isChosen := func(name string) bool {
		matches, known := chosen[name]
		return matches || !known && name != "" && nameErr == nil && byName.Match(pillar.Cluster{Name: name})
	}
	if unmatched != nil {
		if err := c.findInTrail(ctx, request.Target, clusters, isChosen); err != nil {
			return nil, err
		}
	}
	releases, err := c.Trail.Releases(ctx, request, isChosen)
	c.addSubjects(ctx, releases)
	return releases, err
}

// findInTrail refuses a target, or a name in a list, that matches neither one of the clusters nor one that has events.
func (c *Controller) findInTrail(ctx context.Context, target string, clusters []fleet.Cluster, isChosen func(string) bool) error {
	unmatched := fmt.Errorf("target %q %w; `pgpillar status` lists them", target, errNoMatch)
	if len(clusters) > 0 {
		unmatched = unknownInList(target, clusters)
	}
	seen := map[string]bool{}
	_, err := c.Trail.Search(ctx, func(event audit.Event) bool {
		if name := event.Data.Cluster; !seen[name] && isChosen(name) {
			seen[name], clusters = true, append(clusters, fleet.Cluster{Cluster: pillar.Cluster{Name: name}})
			unmatched = unknownInList(target, clusters)
		}
		return unmatched == nil
	})
	return cmp.Or(err, unmatched)
}

// ClusterNames lists the clusters that fleet.yaml has, and those that only have an agent.
func (c *Controller) ClusterNames() (names []string) {
	for _, cluster := range c.known(c.currentBranch().fleet) {
		names = append(names, cluster.Name)
	}
	return names
}

func (c *Controller) addSubjects(ctx context.Context, releases []wire.PastRelease) {
	ctx, cancel := context.WithTimeout(ctx, subjectPatience)
	defer cancel()
	subjects := map[string]string{}
	for i, r := range releases {
		if _, known := subjects[r.Commit]; !known {
			commit, _ := c.Repository.Resolve(ctx, r.Commit) // The hash will do.
			subjects[r.Commit] = commit.Subject
		}
		releases[i].Subject = subjects[r.Commit]
	}
}
