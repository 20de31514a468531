package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"
)

// retargetNote has two wordings: for a change by hand, and for when the old target was merged and deleted.
var retargetNote = regexp.MustCompile(`^(changed target branch from |deleted the .* now targets the )`)

type gitlab struct {
	api     *api
	project string
}

type gitlabUser struct {
	ID    int64
	Login string `json:"username"`
}

type gitlabRequest struct {
	IID           int
	URL           string `json:"web_url"`
	Author        gitlabUser
	State         string
	Created       time.Time `json:"created_at"`
	Merged        time.Time `json:"merged_at"`
	Project       int64     `json:"target_project_id"`
	Branch        string    `json:"target_branch"`
	SourceProject int64     `json:"source_project_id"`
	SourceBranch  string    `json:"source_branch"`
	Head          string    `json:"sha"`
	MergeCommit   string    `json:"merge_commit_sha"`
	SquashCommit  string    `json:"squash_commit_sha"`
}

type gitlabCommit struct {
	ID      string
	Parents []string `json:"parent_ids"`
}

type gitlabNote struct {
	System  bool
	Body    string
	Author  gitlabUser
	Created time.Time `json:"created_at"`
}

// gitlabVersion is the request's diff at one time. A push makes one, and so can a change of the target or a push to it.
type gitlabVersion struct {
	ID      int64
	Head    string    `json:"head_commit_sha"`
	Base    string    `json:"base_commit_sha"`
	Created time.Time `json:"created_at"`
}

func (g gitlab) account(ctx context.Context, login string) (Account, error) {
	users, err := list[gitlabUser](ctx, g.api, "/users?username="+url.QueryEscape(login))
	if len(users) != 1 {
		return Account{}, err
	}
	return Account(users[0]), nil
}

func (g gitlab) find(ctx context.Context, commit, branch string) ([]Request, error) {
	requests, err := list[gitlabRequest](ctx, g.api, g.project+"/repository/commits/"+commit+"/merge_requests")
	requests = slices.DeleteFunc(requests, func(request gitlabRequest) bool { return request.State != "merged" || request.Branch != branch })
	if err != nil || len(requests) == 0 {
		return nil, err
	}
	project, err := get[struct{ ID int64 }](ctx, g.api, g.project)
	if err != nil {
		return nil, err
	}
	requests = slices.DeleteFunc(requests, func(request gitlabRequest) bool { return request.Project != project.ID })
	slices.SortStableFunc(requests, func(a, b gitlabRequest) int { return a.Merged.Compare(b.Merged) })
	for _, request := range requests {
		commits, err := list[gitlabCommit](ctx, g.api, g.path(request, "commits"))
		if err != nil {
			return nil, err
		}
		how, err := g.landing(ctx, request, commits, commit)
		if err != nil {
			return nil, err
		}
		if how == unrelated {
			continue
		}
		described, err := g.describe(ctx, request, commits)
		if how == rebased {
			described.Rebased = &Rebase{Head: request.Head, Commits: len(commits)}
		}
		return []Request{described}, err
	}
	return nil, nil
}

func (g gitlab) path(request gitlabRequest, rest string) string {
	return fmt.Sprintf("%s/merge_requests/%d/%s", g.project, request.IID, rest)
}

// landing is what a request's merge has to do with a commit.
type landing int

const (
	unrelated landing = iota
	brought
	// rebased is by an automatic rebase or a merge train, which leave the request's own head as it was.
	rebased
)

// landing tells the commits that the merge put on the branch from others that GitLab associates with the request.
func (g gitlab) landing(ctx context.Context, request gitlabRequest, commits []gitlabCommit, commit string) (landing, error) {
	head := cmp.Or(request.SquashCommit, request.Head)
	switch landed := cmp.Or(request.MergeCommit, head); {
	case landed == request.Head && hasGitLabCommit(commits, commit), landed == commit && commit == request.SquashCommit:
		return brought, nil
	case landed == request.Head:
		// After a rebase and a fast-forward, the API has no field for where the branch ended.
	case landed != commit:
		return unrelated, nil
	default:
		merge, err := get[gitlabCommit](ctx, g.api, g.project+"/repository/commits/"+commit)
		if err != nil || len(merge.Parents) != 2 {
			return unrelated, err
		}
		if mergesOnly(merge.Parents, head) {
			return brought, nil
		}
	}
	// A rebase replaces the head. What sits on top of it was pushed along with it.
	if above, err := g.descends(ctx, commit, request.Head); err != nil || above {
		return unrelated, err
	}
	return rebased, nil
}

func hasGitLabCommit(commits []gitlabCommit, hash string) bool {
	return slices.ContainsFunc(commits, func(commit gitlabCommit) bool { return commit.ID == hash })
}

func (g gitlab) descends(ctx context.Context, commit, ancestor string) (bool, error) {
	base, err := get[gitlabCommit](ctx, g.api, g.project+"/repository/merge_base?"+url.Values{"refs[]": {ancestor, commit}}.Encode())
	return base.ID == ancestor, err
}

// describe goes by time, because the API does not say which head an approval
// was given to, and a project may keep approvals when the head changes.
func (g gitlab) describe(ctx context.Context, request gitlabRequest, commits []gitlabCommit) (Request, error) {
	if request.Merged.IsZero() {
		return Request{}, fmt.Errorf("merge request %d does not say when it was merged", request.IID)
	}
	r := newRecord(request.URL, Account(request.Author), request.Merged)
	versions, err := g.addVersions(ctx, r, request)
	if err != nil {
		return Request{}, err
	}
	notes, err := list[gitlabNote](ctx, g.api, g.path(request, "notes?order_by=created_at&sort=asc"))
	if err != nil {
		return Request{}, err
	}
	notes = slices.DeleteFunc(notes, func(note gitlabNote) bool { return !note.System })
	events, err := g.pushEvents(ctx, request, commits)
	if err != nil {
		return Request{}, err
	}
	addPushers(r, versions, notes, events)
	err = g.addApprovals(ctx, r, request, notes)
	return r.request(), err
}

// addVersions finds since when the request has made the change that was merged. It returns the versions, oldest first.
func (g gitlab) addVersions(ctx context.Context, r *record, request gitlabRequest) ([]gitlabVersion, error) {
	versions, err := list[gitlabVersion](ctx, g.api, g.path(request, "versions"))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(versions, func(a, b gitlabVersion) int { return cmp.Compare(a.ID, b.ID) })
	since := len(versions) - 1
	if since < 0 || versions[since].Head != request.Head || versions[since].Created.IsZero() {
		return nil, fmt.Errorf("the last version of merge request %d is not the head that was merged", request.IID)
	}
	for ; since > 0; since-- {
		grew, err := g.grew(ctx, versions[since-1], versions[since])
		if err != nil {
			return nil, err
		}
		if grew {
			break
		}
	}
	r.changedAt(versions[since].Created)
	return versions, nil
}

// grew tells whether a version can hold changes that the one before did not show. The same
// head does so if its base moves back, as under a new target, whether or not a note tells of that.
func (g gitlab) grew(ctx context.Context, before, after gitlabVersion) (bool, error) {
	switch {
	case before.Head != after.Head:
		return true, nil
	case before.Base == after.Base:
		return false, nil
	case before.Base == "" || after.Base == "":
		return true, nil
	}
	shrank, err := g.descends(ctx, after.Base, before.Base)
	return !shrank, err
}

// addApprovals takes the approvals that are still listed, unless the same person's last note takes theirs back.
func (g gitlab) addApprovals(ctx context.Context, r *record, request gitlabRequest, notes []gitlabNote) error {
	type verdict struct {
		approves bool
		at       time.Time
	}
	verdicts := map[int64]verdict{}
	for _, note := range notes {
		switch {
		case retargetNote.MatchString(note.Body):
			r.changedAt(note.Created)
		case note.Body == "approved this merge request":
			verdicts[note.Author.ID] = verdict{true, note.Created}
		case note.Body == "unapproved this merge request", note.Body == "requested changes":
			verdicts[note.Author.ID] = verdict{false, note.Created}
		}
	}
	approvals, err := get[struct {
		By []struct {
			User gitlabUser
			At   time.Time `json:"approved_at"`
		} `json:"approved_by"`
	}](ctx, g.api, g.path(request, "approvals"))
	for _, approval := range approvals.By {
		last, when := verdicts[approval.User.ID], approval.At
		// Older servers date an approval only by its note, which is written a moment later.
		if when.IsZero() && last.approves {
			when = last.at
		}
		if last.approves || last.at.Before(when) {
			r.approved[Account(approval.User)] = when
		}
	}
	return err
}
