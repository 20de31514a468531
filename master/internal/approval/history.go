package approval

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgpillar/pgpillar/pillar/git"
)

// maxSteps bounds the commits that are rendered to find a change's authors.
const maxSteps = 1000

// Step is a commit that changed something, or may have.
type Step struct {
	git.Commit
	// Since, if set, says that the commit merges the branch into another line. It then stands
	// for all that Since does not reach, and only their signatures count.
	Since string
	// Opaque, if set, says why the commit stands for a history that cannot be searched.
	Opaque string
	// Unclean is a merge that holds more than its two sides.
	Unclean bool
	// Later are the commits from the latest one down to the one above this.
	Later []git.Commit
}

// Repository is the pillar's git repository.
type Repository interface {
	Branch() string
	Resolve(ctx context.Context, rev string) (git.Commit, error)
	Descends(commit, ancestor string) (bool, error)
	Merged(git.Commit) (side []git.Commit, clean bool, err error)
	Combines(result, onto, head string) (bool, error)
	Beyond(head, base string) ([]git.Commit, error)
}

// History finds what has changed some content since that content was last released or accepted.
type History struct {
	Repository Repository
	// Base is the current commit, and Content what it gave. Both are "" before the first.
	Base, Content string
	ContentAt     func(git.Commit) string
}

// Steps follows first parents from head until it finds the current content, so nothing before a revert
// counts. It never goes behind Base, whose approvals are used up. The oldest step comes first.
func (h History) Steps(ctx context.Context, head git.Commit) (steps []Step, err error) {
	defer func() { slices.Reverse(steps) }()
	commit, content := head, h.ContentAt(head)
	var later []git.Commit
	for walked := 1; content != h.Content && ctx.Err() == nil; walked++ {
		switch {
		case commit.ID == h.Base || walked == 1 && !h.follows(commit.ID):
			return append(steps, Step{Commit: commit, Opaque: "it does not descend from the commit of the current release"}), nil
		case walked == maxSteps:
			return append(steps, Step{Commit: commit, Opaque: fmt.Sprintf("more than %d commits come before it, and they are not searched", maxSteps)}), nil
		case len(commit.Parents) == 0:
			return append(steps, Step{Commit: commit}), nil
		case len(commit.Parents) > 1 && !h.follows(commit.Parents[0]):
			return append(steps, Step{Commit: commit, Since: h.joined(ctx, commit)}), nil
		}
		parent, err := h.Repository.Resolve(ctx, commit.Parents[0])
		if err != nil {
			return nil, err
		}
		// A merge that is not clean can undo its other side, and so change the content without differing from its first parent.
		_, clean, _ := h.Repository.Merged(commit)
		earlier := h.ContentAt(parent)
		if earlier != content || !clean {
			steps = append(steps, Step{Commit: commit, Unclean: !clean && len(commit.Parents) > 1, Later: slices.Clip(later)})
		}
		commit, content, later = parent, earlier, append(later, commit)
	}
	return steps, ctx.Err()
}

// follows tells whether a commit descends from Base. It is false if git cannot tell.
func (h History) follows(commit string) bool {
	if h.Base == "" {
		return true
	}
	descends, _ := h.Repository.Descends(commit, h.Base)
	return descends
}

// joined gives the branch's side of the merge if that has the current content, and otherwise Base.
func (h History) joined(ctx context.Context, merge git.Commit) string {
	if branch, err := h.Repository.Resolve(ctx, merge.Parents[1]); err == nil && h.follows(branch.ID) && h.ContentAt(branch) == h.Content {
		return branch.ID
	}
	return h.Base
}
