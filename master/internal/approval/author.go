package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pillar/signers"
)

// Commit is what can be proved about a commit. Git's author field plays no part.
type Commit struct {
	ID string
	// Authors are people or, for an account that fleet.yaml does not list, KIND:LOGIN.
	Authors []string
	// Unattributed says why Authors is incomplete, if it is.
	Unattributed string
	// Approvers approved the pull request at URL.
	Approvers []string
	URL       string
	// Ignored says why other approvals of it do not count, where fleet.yaml may be out of date.
	Ignored []string
	// Teams own what the commit changed. Nil is any.
	Teams []string
	// Suspects could be authors too, such as who vouched.
	Suspects []string
}

// AuthorResolver establishes authors and approvers, by the rules that are accepted.
type AuthorResolver struct {
	Board
	Repository Repository
	Signers    *signers.Keyring
	// Forge may be nil, and Accounts with it.
	Forge    *forge.Client
	Accounts *Accounts
	// Vouched gives the authors that platform approvers have named for a commit, and who did.
	Vouched func(commit string) (authors, vouchers []string)
}

// Resolve gathers what the forge, signatures and vouches say about a commit on the branch. The merge of
// a stack of requests gives one Commit for each, since each needs its own approvals. The first has all authors.
func (r AuthorResolver) Resolve(ctx context.Context, step Step) []Commit {
	c := Commit{ID: step.ID}
	var reviews []Commit
	var err error
	switch {
	case step.Opaque != "":
		_ = r.addSigner(step.Commit, &c) // A signer is an author, though perhaps not the only one.
		err = errors.New(step.Opaque)
	case step.Since != "":
		var parts []git.Commit
		if parts, err = r.Repository.Beyond(step.ID, step.Since); err == nil {
			err = r.addSigners(parts, &c)
		}
	default:
		reviews, err = r.resolve(ctx, step, &c)
	}
	authors, vouchers := r.Vouched(c.ID)
	if c.Authors = append(c.Authors, authors...); err != nil && authors == nil {
		c.Unattributed = err.Error()
	}
	// Whoever vouches could be naming another for their own commit.
	c.Suspects = append(c.Suspects, vouchers...)
	if len(reviews) == 0 {
		return []Commit{c}
	}
	c.URL, c.Approvers, c.Ignored = reviews[0].URL, reviews[0].Approvers, reviews[0].Ignored
	return append([]Commit{c}, reviews[1:]...)
}

// resolve adds the authors to c, and returns the review of each request. The error says why there may be more authors.
func (r AuthorResolver) resolve(ctx context.Context, step Step, c *Commit) (reviews []Commit, _ error) {
	side, clean, err := r.Repository.Merged(step.Commit)
	if err != nil {
		return nil, err
	}
	unsigned := r.addSigners(append(side, step.Commit), c)
	if r.Forge == nil {
		return nil, unsigned
	}
	requests, err := r.requests(ctx, step)
	switch {
	case err != nil:
		return nil, err
	case len(requests) == 0 && unsigned != nil:
		return nil, fmt.Errorf("no merged request brought it, and %w", unsigned)
	case len(requests) == 0:
		return nil, nil
	}
	var unknown error
	for _, request := range requests {
		review, err := r.review(ctx, request)
		review.ID, unknown = c.ID, cmp.Or(unknown, err)
		if !clean {
			review.Approvers = nil
		}
		c.Authors, reviews = append(c.Authors, review.Authors...), append(reviews, review)
	}
	if !clean {
		if _, err := r.Signers.Signer(step.Commit); err != nil {
			return reviews, fmt.Errorf("the merge holds changes that its request did not, and %w", err)
		}
	}
	return reviews, unknown
}

func (r AuthorResolver) addSigners(parts []git.Commit, c *Commit) (unsigned error) {
	for _, part := range parts {
		if err := r.addSigner(part, c); err != nil && part.ID == c.ID {
			unsigned = err
		} else if err != nil {
			unsigned = fmt.Errorf("%.8s: %w", part.ID, err)
		}
	}
	return unsigned
}

// addSigner skips a merge that adds nothing of its own, since merging does not make someone an author.
func (r AuthorResolver) addSigner(commit git.Commit, c *Commit) error {
	if len(commit.Parents) > 1 {
		if _, clean, err := r.Repository.Merged(commit); clean || err != nil {
			return err
		}
	}
	signer, err := r.Signers.Signer(commit)
	if err == nil {
		c.Authors = append(c.Authors, signer)
	}
	return err
}

// review turns a request's accounts into people. An account that is not listed, such as a bot's, could be anyone.
func (r AuthorResolver) review(ctx context.Context, request forge.Request) (c Commit, unknown error) {
	c.URL = request.URL
	if request.Incomplete != "" {
		unknown = fmt.Errorf("in %s, %s", request.URL, request.Incomplete)
	}
	for _, account := range request.Authors {
		person, err := r.Accounts.Person(ctx, r.Fleet, account)
		if err != nil {
			person = r.Forge.Kind() + ":" + account.Login
			unknown = cmp.Or(unknown, fmt.Errorf("%s is an author of %s, and %w", r.Accounts.describe(account), request.URL, err))
		}
		c.Authors = append(c.Authors, person)
	}
	for _, account := range request.Approvers {
		if person, err := r.Accounts.Person(ctx, r.Fleet, account); err == nil {
			c.Approvers = append(c.Approvers, person)
		} else if !errors.Is(err, errNotListed) {
			c.Ignored = append(c.Ignored, fmt.Sprintf("an approval of %s does not count: %s %v", request.URL, r.Accounts.describe(account), err))
		}
	}
	return c, unknown
}

// everyone lists those whom fleet.yaml gives a seat.
func (b Board) everyone() []string {
	people := slices.Concat(slices.Collect(maps.Values(b.Fleet.Approvers))...)
	for _, team := range b.Fleet.Teams {
		people = append(people, team.Champions...)
	}
	return people
}

// Spelled returns a name as fleet.yaml spells it, and whether it has the name at all.
func (b Board) Spelled(name string) (string, bool) {
	for _, known := range slices.Concat(b.everyone(), b.Group(fleet.Platform), slices.Collect(maps.Keys(b.Fleet.People))) {
		if strings.EqualFold(known, name) {
			return known, true
		}
	}
	return name, false
}
