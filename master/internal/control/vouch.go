package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// minHashPrefix is as much of a hash as it takes to add an author to an earlier vouch.
const minHashPrefix = 7

// vouch names the author of the commits that the rules or the chosen clusters wait on.
func (c *Controller) vouch(ctx context.Context, p plea) ([]wire.Outcome, error) {
	b := c.fetch(ctx)
	if err := cmp.Or(b.err, b.rules.err); err != nil {
		return nil, err
	}
	board := c.board(b.rules.accepted)
	if !slices.Contains(board.Vouchers(), p.operator.Name) {
		return nil, c.deny(ctx, p, "", b.head.ID, fmt.Errorf("only a platform approver can vouch for an author, and %s is none", p.operator.Name))
	}
	var listed bool
	if p.Name, listed = board.Spelled(strings.TrimSpace(p.Name)); p.Name == "" {
		return nil, errors.New("the author's name is empty")
	} else if !listed {
		return nil, c.deny(ctx, p, "", b.head.ID, fmt.Errorf("fleet.yaml lists nobody called %q; correct the name, or first add the author under people", p.Name))
	}
	// Nothing is vouched for until all have been asked, or the first would settle what the others wait on.
	var mu sync.Mutex
	commits := map[string]bool{}
	gather := func(a *wire.Approval) {
		mu.Lock()
		defer mu.Unlock()
		for _, commit := range a.Unattributed {
			if strings.HasPrefix(commit.Commit, strings.ToLower(p.Commit)) {
				commits[commit.Commit] = true
			}
		}
	}
	for _, earlier := range c.Store.Vouches.All() {
		if len(p.Commit) >= minHashPrefix && strings.HasPrefix(earlier.Commit, strings.ToLower(p.Commit)) {
			commits[earlier.Commit] = true
		}
	}
	if b.rules.pending != nil {
		gather(&b.rules.pending.Approval)
	}
	if _, err := c.onEach(ctx, p.Target, func(cluster *cluster, b branch) (none wire.Outcome) {
		if r, err := cluster.reviewHead(ctx, b); err == nil && r.Approval != nil {
			gather(r.Approval)
		}
		return none
	}); err != nil {
		return nil, err
	}
	if err := c.recordVouches(ctx, p, slices.Sorted(maps.Keys(commits))); err != nil {
		return nil, err
	}
	outcomes, err := c.apply(ctx, p.Target, p.order)
	for i := range outcomes {
		outcomes[i].Warnings = append(outcomes[i].Warnings, vouched(p.Name, slices.Sorted(maps.Keys(commits))))
	}
	return outcomes, err
}

func (c *Controller) recordVouches(ctx context.Context, p plea, commits []string) error {
	if len(commits) == 0 {
		return errors.New("no such commit waits for its author to be established; `pgpillar status` lists those that do")
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	for _, commit := range commits {
		data := p.data("", commit, audit.Succeeded)
		data.Authors, data.Message = []string{p.Name}, "vouched that the author is "+p.Name
		if err := c.Trail.Record(ctx, audit.Overridden, string(wire.BlockAuthor), data); err != nil {
			return err
		}
		earlier, _ := c.Store.Vouches.Get(commit)
		vouch := store.Vouch{Commit: commit, Authors: append(slices.Clip(earlier.Authors), p.Name), By: append(slices.Clip(earlier.By), p.operator.Name)}
		if err := c.Store.Vouches.Put(ctx, commit, vouch); err != nil {
			return err
		}
	}
	return nil
}

func vouched(author string, commits []string) string {
	for i, commit := range commits {
		commits[i] = commit[:8]
	}
	return fmt.Sprintf("%s now counts as an author of %s", author, strings.Join(commits, ", "))
}
