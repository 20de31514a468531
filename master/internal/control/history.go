package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/pillar"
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
	releases, err := c.Trail.Releases(ctx, request, func(name string) bool {
		matches, known := chosen[name]
		return matches || !known && nameErr == nil && byName.Match(pillar.Cluster{Name: name})
	})
	if err == nil && len(releases) == 0 {
		return nil, unmatched
	}
	c.addSubjects(ctx, releases)
	return releases, err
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
