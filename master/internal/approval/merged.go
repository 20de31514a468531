package approval

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/pillar/git"
)

// rebaseTime is longer than a forge takes for one rebase. It only saves asking about commits that cannot be part of it.
const rebaseTime = time.Minute

// requests returns the merged requests that brought a step onto the branch.
func (r AuthorResolver) requests(ctx context.Context, step Step) ([]forge.Request, error) {
	// GitLab may know only the last commit of a rebase, so the commits above the step are asked about too.
	for above, commit := range step.madeTogether() {
		requests, err := r.Forge.Merged(ctx, commit.ID, r.Repository.Branch())
		switch {
		case err != nil:
			return nil, fmt.Errorf("asking the forge: %w", err)
		case len(requests) == 0:
			continue
		case requests[0].Rebased == nil && above == 0:
			return requests, nil
		case requests[0].Rebased == nil:
			return nil, nil
		}
		found, err := r.isRebase(ctx, *requests[0].Rebased, step.Commit, commit, above)
		if err != nil {
			return nil, fmt.Errorf("comparing it with %s: %w", requests[0].URL, err)
		}
		if found {
			return requests, nil
		}
	}
	return nil, nil
}

// madeTogether lists the step, and then the commits above it that the same rebase could have made.
func (s Step) madeTogether() []git.Commit {
	const maxRebased = 100
	commits := []git.Commit{s.Commit}
	for _, later := range slices.Backward(s.Later) {
		if len(s.Parents) != 1 || len(later.Parents) != 1 || later.Time.Sub(s.Time).Abs() > rebaseTime || len(commits) == maxRebased {
			break
		}
		commits = append(commits, later)
	}
	return commits
}

// isRebase looks below first for the commit that the request was rebased onto. From there to last, which is
// some commits above first, the files must change exactly as a merge of the reviewed head would change them.
func (r AuthorResolver) isRebase(ctx context.Context, rebase forge.Rebase, first, last git.Commit, above int) (bool, error) {
	if _, err := r.Repository.Resolve(ctx, rebase.Head); err != nil {
		return false, err
	}
	for commit, made := first, above+1; made <= rebase.Commits && len(commit.Parents) > 0; made++ {
		found, err := r.Repository.Combines(last.ID, commit.Parents[0], rebase.Head)
		if found || err != nil || len(commit.Parents) > 1 {
			return found, err
		}
		if commit, err = r.Repository.Resolve(ctx, commit.Parents[0]); err != nil {
			return false, err
		}
	}
	return false, nil
}
