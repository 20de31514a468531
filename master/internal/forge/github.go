package forge

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"
)

const (
	// githubVersion is the last version of the API whose pull requests have merge_commit_sha.
	githubVersion = "2022-11-28"
	// maxPullCommits is where GitHub cuts the list of a pull request's commits short, without a sign.
	maxPullCommits = 250
	// webCommitter is the committer of whatever is done in the browser.
	webCommitter = "web-flow"
)

type github struct {
	api  *api
	repo string
}

type githubRepo struct {
	ID       int64
	FullName string `json:"full_name"`
}

type githubPull struct {
	Number     int
	URL        string `json:"html_url"`
	User       Account
	Created    time.Time `json:"created_at"`
	Merged     time.Time `json:"merged_at"`
	Head, Base struct {
		Ref, SHA string
		Repo     githubRepo
	}
	// Landed is where the merge left the branch: the merge commit, the squash, or the last rebased commit.
	Landed string `json:"merge_commit_sha"`
	Stack  *struct {
		Number int
		Base   struct{ Ref string }
	}
}

// mergedInto is also true of a request that aims at the one below it, in a stack that aims at the branch.
func (p githubPull) mergedInto(branch string) bool {
	return !p.Merged.IsZero() && (p.Base.Ref == branch || p.Stack != nil && p.Stack.Base.Ref == branch)
}

type githubCommit struct {
	SHA               string
	Author, Committer Account
}

func (g github) account(ctx context.Context, login string) (Account, error) {
	account, err := get[Account](ctx, g.api, "/users/"+url.PathEscape(login))
	if isHidden(err) {
		return Account{}, nil
	}
	return account, err
}

func (g github) find(ctx context.Context, commit, branch string) ([]Request, error) {
	pulls, err := list[githubPull](ctx, g.api, g.repo+"/commits/"+commit+"/pulls")
	pulls = slices.DeleteFunc(pulls, func(pull githubPull) bool { return !pull.mergedInto(branch) })
	if err != nil || len(pulls) == 0 {
		return nil, err
	}
	// Forks share their commits, and so their pull requests. The id survives a rename.
	repo, err := get[githubRepo](ctx, g.api, g.repo)
	if err != nil {
		return nil, err
	}
	pulls = slices.DeleteFunc(pulls, func(pull githubPull) bool { return pull.Base.Repo.ID != repo.ID })
	slices.SortStableFunc(pulls, func(a, b githubPull) int { return a.Merged.Compare(b.Merged) })
	for _, pull := range pulls {
		if requests, err := g.bringing(ctx, pull, commit, branch); err != nil || requests != nil {
			return requests, err
		}
	}
	return nil, nil
}

// bringing tells the commits that the merge put on the branch from others that GitHub associates with the pull request.
func (g github) bringing(ctx context.Context, pull githubPull, commit, branch string) ([]Request, error) {
	if !fullHash.MatchString(pull.Landed) || !fullHash.MatchString(pull.Head.SHA) {
		return nil, fmt.Errorf("pull request %d does not say which commit was merged", pull.Number)
	}
	commits, err := g.commits(ctx, pull)
	if err != nil {
		return nil, err
	}
	if fastForward, own := pull.Landed == pull.Head.SHA, hasCommit(commits, commit); fastForward || own {
		if !fastForward || !own || pull.Base.Ref != branch {
			return nil, nil
		}
		return g.describe(ctx, pull, commits)
	}
	landed, err := get[struct{ Parents []githubCommit }](ctx, g.api, g.repo+"/git/commits/"+pull.Landed)
	if err != nil {
		return nil, err
	}
	var parents []string
	for _, parent := range landed.Parents {
		parents = append(parents, parent.SHA)
	}
	switch {
	case len(parents) == 1:
		if replayed, err := g.replayed(ctx, pull, len(commits), commit); !replayed {
			return nil, err
		}
	case commit != pull.Landed:
		return nil, nil
	case pull.Stack != nil && len(parents) == 2:
		return g.stack(ctx, pull.Stack.Number, parents[0], parents[1])
	case !mergesOnly(parents, pull.Head.SHA):
		return nil, nil
	}
	return g.describe(ctx, pull, commits)
}

func (g github) commits(ctx context.Context, pull githubPull) ([]githubCommit, error) {
	commits, err := list[githubCommit](ctx, g.api, fmt.Sprintf("%s/pulls/%d/commits", g.repo, pull.Number))
	if len(commits) >= maxPullCommits {
		return nil, fmt.Errorf("pull request %d has %d commits or more, so GitHub does not list all its authors", pull.Number, maxPullCommits)
	}
	return commits, err
}

func hasCommit(commits []githubCommit, hash string) bool {
	return slices.ContainsFunc(commits, func(commit githubCommit) bool { return commit.SHA == hash })
}

// replayed tells whether a squash or a rebase of the request's commits made commit.
func (g github) replayed(ctx context.Context, pull githubPull, commits int, commit string) (bool, error) {
	// A squash or a rebase replaces the head. What sits on top of it was pushed along with it.
	if above, err := g.ahead(ctx, pull.Head.SHA, pull.Landed); err != nil || above > 0 {
		return false, err
	}
	if commit == pull.Landed {
		return true, nil
	}
	later, err := g.ahead(ctx, commit, pull.Landed)
	return later > 0 && later < commits, err
}

// ahead returns how many commits tip has on top of base, and zero if it does not descend from it.
func (g github) ahead(ctx context.Context, base, tip string) (int, error) {
	comparison, err := get[struct {
		Status  string
		AheadBy int `json:"ahead_by"`
	}](ctx, g.api, g.repo+"/compare/"+base+"..."+tip+"?per_page=1")
	if err != nil || comparison.Status != "ahead" {
		return 0, err
	}
	return comparison.AheadBy, nil
}

func (g github) describe(ctx context.Context, pull githubPull, commits []githubCommit) ([]Request, error) {
	r := newRecord(pull.URL, pull.User, pull.Merged)
	for _, commit := range commits {
		r.authors = append(r.authors, commit.Author)
		if commit.Committer.Login != webCommitter {
			r.authors = append(r.authors, commit.Committer)
		}
	}
	if err := g.addPushes(ctx, r, pull, commits); err != nil {
		return nil, err
	}
	if err := g.addEvents(ctx, r, pull); err != nil {
		return nil, err
	}
	if err := g.addReviews(ctx, r, pull); err != nil {
		return nil, err
	}
	return []Request{r.request()}, nil
}

// addPushes reads who pushed to the request's branch. A commit's own author is only an address that anyone can type.
func (g github) addPushes(ctx context.Context, r *record, pull githubPull, commits []githubCommit) error {
	if !githubProject.MatchString(pull.Head.Repo.FullName) {
		r.incomplete = "its fork was deleted, so GitHub does not say who pushed to it"
		return nil
	}
	r.incomplete = fmt.Sprintf("GitHub does not say who pushed its head %.8s", pull.Head.SHA)
	type activity struct {
		Type      string `json:"activity_type"`
		After     string
		Timestamp time.Time
		Actor     Account
	}
	path := "/repos/" + pull.Head.Repo.FullName + "/activity?direction=desc&ref=" + url.QueryEscape("refs/heads/"+pull.Head.Ref)
	for push, err := range each[activity](ctx, g.api, path) {
		switch fork := pull.Head.Repo.ID != pull.Base.Repo.ID; {
		case fork && isHidden(err):
			r.incomplete = "the forge's token cannot read who pushed to its fork"
			return nil
		case err != nil:
			return err
		case push.Timestamp.After(pull.Merged) || push.Type == "branch_deletion":
			continue
		case push.Timestamp.Before(pull.Created) && !hasCommit(commits, push.After):
			return nil // The rest is earlier work on a branch of this name.
		}
		r.pushedBy(push.Actor)
		r.changedAt(push.Timestamp)
		if push.After == pull.Head.SHA {
			r.incomplete = ""
		}
	}
	return nil
}

// addEvents dates the changes that a review's commit_id does not show: GitHub may move it to the
// new head after a force push, and under a new base the same head makes another change.
func (g github) addEvents(ctx context.Context, r *record, pull githubPull) error {
	events, err := list[struct {
		Event   string
		Actor   Account
		Created time.Time `json:"created_at"`
	}](ctx, g.api, fmt.Sprintf("%s/issues/%d/events", g.repo, pull.Number))
	for _, event := range events {
		switch event.Event {
		case "head_ref_force_pushed":
			r.pushedBy(event.Actor)
			r.changedAt(event.Created)
		case "base_ref_changed", "automatic_base_change_succeeded":
			r.changedAt(event.Created)
		}
	}
	return err
}

// addReviews keeps each person's last verdict. Reviews are listed by when they were begun, not submitted.
func (g github) addReviews(ctx context.Context, r *record, pull githubPull) error {
	type review struct {
		User      Account
		State     string
		Commit    string    `json:"commit_id"`
		Submitted time.Time `json:"submitted_at"`
	}
	reviews, err := list[review](ctx, g.api, fmt.Sprintf("%s/pulls/%d/reviews", g.repo, pull.Number))
	slices.SortStableFunc(reviews, func(a, b review) int { return a.Submitted.Compare(b.Submitted) })
	for _, review := range reviews {
		switch {
		case review.State == "COMMENTED" || review.State == "PENDING":
		case review.State != "APPROVED":
			delete(r.approved, review.User)
		case review.Commit == pull.Head.SHA && !review.Submitted.After(pull.Merged):
			r.approved[review.User] = review.Submitted
		}
	}
	return err
}
