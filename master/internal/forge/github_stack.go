package forge

import (
	"context"
	"fmt"
	"slices"
)

// stack describes the requests of a stack that one merge commit brought in together. It returns none if the
// merge holds a commit that none of them has, such as one that was pushed to a lower branch after that was merged.
func (g github) stack(ctx context.Context, number int, onto, head string) ([]Request, error) {
	brought, err := get[struct {
		AheadBy int `json:"ahead_by"`
		Commits []githubCommit
	}](ctx, g.api, g.repo+"/compare/"+onto+"..."+head)
	if err != nil {
		return nil, err
	}
	if len(brought.Commits) != brought.AheadBy {
		return nil, fmt.Errorf("stack %d has %d commits, and GitHub does not list them all", number, brought.AheadBy)
	}
	stack, err := get[struct {
		Pulls []githubPull `json:"pull_requests"`
	}](ctx, g.api, fmt.Sprintf("%s/stacks/%d", g.repo, number))
	if err != nil {
		return nil, err
	}
	var requests []Request
	unreviewed := slices.Clone(brought.Commits)
	for _, member := range stack.Pulls {
		if member.Merged.IsZero() || !hasCommit(brought.Commits, member.Head.SHA) {
			continue
		}
		pull, err := get[githubPull](ctx, g.api, fmt.Sprintf("%s/pulls/%d", g.repo, member.Number))
		if err != nil {
			return nil, err
		}
		commits, err := g.commits(ctx, pull)
		if err != nil {
			return nil, err
		}
		described, err := g.describe(ctx, pull, commits)
		if err != nil {
			return nil, err
		}
		requests = append(requests, described...)
		unreviewed = slices.DeleteFunc(unreviewed, func(commit githubCommit) bool { return hasCommit(commits, commit.SHA) })
	}
	if len(unreviewed) > 0 {
		return nil, nil
	}
	return requests, nil
}
