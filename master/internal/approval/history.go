package approval

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/pillar"
)

// maxSteps bounds the commits that are rendered to find a change's authors.
const maxSteps = 1000

// Step is a commit that changed something.
type Step struct {
	pillar.Commit
	// Unbounded says that the search ended here, and so this commit stands for all before it.
	Unbounded bool
}

// Steps lists, oldest first, the commits on head's first-parent line that changed
// some content since it last was what is in force. It goes by content and not by
// the commit of the last release, so a revert clears the slate and rewritten history
// hides nothing. Before the first commit the content is "".
func Steps(ctx context.Context, repository *pillar.Repository, head pillar.Commit, inForce string, contentAt func(pillar.Commit) string) ([]Step, error) {
	var steps []Step
	commit, content := head, contentAt(head)
	for walked := 1; content != inForce && ctx.Err() == nil; walked++ {
		if len(commit.Parents) == 0 || walked == maxSteps {
			steps = append(steps, Step{commit, len(commit.Parents) > 0})
			break
		}
		parent, err := repository.Resolve(ctx, commit.Parents[0])
		if err != nil {
			return nil, err
		}
		earlier := contentAt(parent)
		if earlier != content {
			steps = append(steps, Step{Commit: commit})
		}
		commit, content = parent, earlier
	}
	slices.Reverse(steps)
	return steps, ctx.Err()
}
