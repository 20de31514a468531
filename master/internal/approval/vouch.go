package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// minHashPrefix is as much of a hash as it takes to add an author to an earlier vouch.
const minHashPrefix = 7

// Vouches records who an operator says wrote a commit.
type Vouches struct {
	Approvals *Service
	// mu keeps two vouches for one commit from overwriting each other.
	mu sync.Mutex
}

// Check returns the author's name as fleet.yaml spells it, if the operator may vouch for them.
func (v *Vouches) Check(ctx context.Context, o OverrideRequest, rules *release.Rules, latest string) (string, error) {
	board := v.Approvals.board(rules)
	author, listed := board.Spelled(strings.TrimSpace(o.Name))
	var why error
	switch {
	case !slices.Contains(board.Vouchers(), o.Operator.Name):
		why = fmt.Errorf("only a platform approver can vouch for an author, and %s is not one", o.Operator.Name)
	case author == "":
		return "", errors.New("the author's name is empty")
	case !listed:
		why = fmt.Errorf("fleet.yaml lists nobody called %q; correct the name, or first add the author under people", author)
	default:
		return author, nil
	}
	return "", v.Approvals.refuseOverride(ctx, o, "", latest, why)
}

// Add names the author of those commits that the request means, and returns a line that says so.
// It chooses among the commits that have no established author, and those that were vouched for earlier.
func (v *Vouches) Add(ctx context.Context, o OverrideRequest, author string, waiting []*protocol.Approval) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	vouches := v.Approvals.Store.Vouches
	var commits []string
	meant := func(commit string) bool { return strings.HasPrefix(commit, strings.ToLower(o.Commit)) }
	for _, change := range waiting {
		for _, commit := range change.Unattributed {
			if err := checkOthersCanApprove(change, o.Operator.Name, author); err != nil && meant(commit.Commit) {
				return "", v.Approvals.refuseOverride(ctx, o, "", commit.Commit, err)
			}
			commits = append(commits, commit.Commit)
		}
	}
	if len(o.Commit) >= minHashPrefix {
		for _, earlier := range vouches.All() {
			commits = append(commits, earlier.Commit)
		}
	}
	commits = slices.DeleteFunc(sortedSet(commits), func(commit string) bool { return !meant(commit) })
	if len(commits) == 0 {
		return "", errors.New("no such commit waits for its author to be established; `pgpillar status` lists those that do")
	}
	for i, commit := range commits {
		data := o.data("", commit, audit.Succeeded)
		data.Authors, data.Message = []string{author}, "vouched that the author is "+author
		if err := v.Approvals.Trail.Record(ctx, audit.Overridden, string(protocol.BlockAuthor), data); err != nil {
			return "", err
		}
		earlier, _ := vouches.Get(commit)
		vouch := store.Vouch{Commit: commit, Authors: append(slices.Clip(earlier.Authors), author), By: append(slices.Clip(earlier.By), o.Operator.Name)}
		if err := vouches.Put(ctx, commit, vouch); err != nil {
			return "", err
		}
		commits[i] = commit[:8]
	}
	return fmt.Sprintf("%s now counts as an author of %s", author, strings.Join(commits, ", ")), nil
}

// checkOthersCanApprove refuses a vouch that would leave the change stuck, since none can be taken back.
// A champion's seat goes to platform instead, and a true author could not approve anyway.
func checkOthersCanApprove(change *protocol.Approval, voucher, author string) error {
	for _, seat := range change.Seats {
		others := slices.DeleteFunc(slices.Clone(seat.Eligible), func(name string) bool { return name == voucher || name == author })
		if len(others) == 0 && voucher != author && slices.Contains(seat.Eligible, voucher) && !strings.HasPrefix(seat.Name, fleet.Champion) {
			return fmt.Errorf("whoever vouches cannot approve, and only %s can fill the seat %q; have another admin or platform approver vouch", voucher, seat.Name)
		}
	}
	return nil
}
