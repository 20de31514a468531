package control

import (
	"context"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar"
)

// past remembers what each commit since the last release gave a cluster, so that a wait renders each only once.
type past struct {
	mu       sync.Mutex
	versions map[string]version
}

// version is a cluster at one commit.
type version struct {
	state, policies string
}

func (p *past) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.versions = nil
}

// versionAt gives each commit that does not compile a state of its own, since there is no telling what that one changed.
func (c *cluster) versionAt(ctx context.Context, commit pillar.Commit, head *release.Revision) version {
	c.past.mu.Lock()
	defer c.past.mu.Unlock()
	if v, known := c.past.versions[commit.ID]; known {
		return v
	}
	v := version{"unreadable " + commit.ID, "unreadable"}
	revision, err := head, error(nil)
	if commit.ID != head.ID {
		revision, err = release.Open(commit, &c.fleets)
	}
	if err == nil {
		if book, err := revision.Rulebook(); err == nil {
			v.policies = book.PolicyDigest
		}
		if _, err := revision.Fleet.Cluster(c.name); err != nil {
			v.state = ""
		} else if candidate, err := revision.Compile(ctx, c.name); err == nil {
			v.state = c.stateOf(candidate)
		}
	}
	if c.past.versions == nil {
		c.past.versions = map[string]version{}
	}
	if ctx.Err() == nil {
		c.past.versions[commit.ID] = v
	}
	return v
}

// commitsSince attests each commit that has changed the cluster since it had the state in force.
func (c *cluster) commitsSince(ctx context.Context, d release.Docket, inForce store.Release) ([]approval.Commit, error) {
	history := approval.History{Repository: c.Repository, Base: inForce.LastGood, Content: inForce.State, ContentAt: func(commit pillar.Commit) string {
		return c.versionAt(ctx, commit, d.Revision).state
	}}
	steps, err := history.Steps(ctx, d.Revision.Commit)
	var commits []approval.Commit
	witness := c.witness(d.Rules)
	for _, step := range steps {
		for _, commit := range witness.Attest(ctx, step) {
			// Its reviewers approved it under the policies of its own day.
			if c.versionAt(ctx, step.Commit, d.Revision).policies != d.Rules.PolicyDigest {
				commit.Approvers = nil
			}
			if len(steps) > 1 && len(commit.Approvers) > 0 {
				commit.Teams = c.teamsAt(ctx, step.Commit, d.Rules)
			}
			commits = append(commits, commit)
		}
	}
	return commits, err
}

// teamsAt lists the teams whose resources one commit changed, or is nil if that cannot be told.
func (c *cluster) teamsAt(ctx context.Context, commit pillar.Commit, rules *release.Rules) []string {
	if len(commit.Parents) == 0 {
		return nil
	}
	parent, err := c.Repository.Resolve(ctx, commit.Parents[0])
	if err != nil {
		return nil
	}
	d := release.Docket{Rules: rules}
	if d.Before, err = c.compile(ctx, c.open(parent)); err != nil {
		return nil
	}
	if d.Candidate, err = c.compile(ctx, c.open(commit)); err != nil {
		return nil
	}
	_, teams := d.Differences()
	return teams
}
