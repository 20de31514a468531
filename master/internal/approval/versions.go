package approval

import (
	"context"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar/git"
)

// versions remembers what each commit since the last release gave one cluster, so that a long wait renders each only once.
type versions struct {
	mu       sync.Mutex
	byCommit map[string]version
}

// version is a cluster at one commit.
type version struct{ state, policies string }

// versionAt gives each commit that does not compile a state of its own, since nobody knows what that one changed.
func (s *Service) versionAt(ctx context.Context, in release.ReviewInput, commit git.Commit) version {
	found, _ := s.versions.LoadOrStore(in.Cluster.Name, &versions{byCommit: map[string]version{}})
	cache := found.(*versions)
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if v, known := cache.byCommit[commit.ID]; known {
		return v
	}
	v := version{"unreadable " + commit.ID, "unreadable"}
	revision, err := in.Revision, error(nil)
	if commit.ID != revision.ID {
		revision, err = release.Open(commit, s.Fleets)
	}
	if err == nil {
		if book, err := revision.Rulebook(); err == nil {
			v.policies = book.PolicyDigest
		}
		if _, err := revision.Fleet.Cluster(in.Cluster.Name); err != nil {
			v.state = ""
		} else if candidate, err := revision.Compile(ctx, in.Cluster.Name); err == nil {
			v.state = s.Hasher.State(candidate)
		}
	}
	if ctx.Err() == nil {
		cache.byCommit[commit.ID] = v
	}
	return v
}

// commitsSince lists the commits that have changed the cluster since it had the state of its current release.
func (s *Service) commitsSince(ctx context.Context, in release.ReviewInput, current store.Release) ([]Commit, error) {
	history := History{Repository: s.Repository, Base: current.LastGood, Content: current.State, ContentAt: func(commit git.Commit) string {
		return s.versionAt(ctx, in, commit).state
	}}
	steps, err := history.Steps(ctx, in.Revision.Commit)
	var commits []Commit
	authors := s.authorResolver(in.Rules)
	for _, step := range steps {
		for _, commit := range authors.Resolve(ctx, step) {
			// Its reviewers approved it under the policies of that time.
			if s.versionAt(ctx, in, step.Commit).policies != in.Rules.PolicyDigest {
				commit.Approvers = nil
			}
			if len(steps) > 1 && len(commit.Approvers) > 0 {
				commit.Teams = s.teamsChangedBy(ctx, in, step.Commit, current.Listed)
			}
			commits = append(commits, commit)
		}
	}
	return commits, err
}

// teamsChangedBy lists the teams whose resources one commit changed. It is nil if that cannot be told.
func (s *Service) teamsChangedBy(ctx context.Context, in release.ReviewInput, commit git.Commit, needsFleetFile bool) []string {
	if len(commit.Parents) == 0 {
		return nil
	}
	parent, err := s.Repository.Resolve(ctx, commit.Parents[0])
	if err != nil {
		return nil
	}
	var candidates [2]*release.Candidate
	for i, side := range []git.Commit{parent, commit} {
		revision, err := release.Open(side, s.Fleets)
		if err != nil || needsFleetFile && !revision.Fleet.Listed() {
			return nil
		}
		if candidates[i], err = revision.Compile(ctx, in.Cluster.Name); err != nil {
			return nil
		}
	}
	_, teams := release.ReviewInput{Before: candidates[0], Candidate: candidates[1], Rules: in.Rules}.Differences()
	return teams
}
