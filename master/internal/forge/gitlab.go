package forge

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var pushNote = regexp.MustCompile(`^added \d+ (new )?commit`)

type gitlab struct {
	api     *api
	project string
}

type gitlabUser struct{ Username string }

type gitlabRequest struct {
	IID          int
	URL          string `json:"web_url"`
	Author       gitlabUser
	State        string
	Merged       time.Time `json:"merged_at"`
	Project      int64     `json:"target_project_id"`
	Branch       string    `json:"target_branch"`
	Head         string    `json:"sha"`
	MergeCommit  string    `json:"merge_commit_sha"`
	SquashCommit string    `json:"squash_commit_sha"`
}

type gitlabCommit struct {
	ID      string
	Parents []string `json:"parent_ids"`
}

func (g gitlab) find(ctx context.Context, commit, branch string) (*Request, error) {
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
		brought, err := g.brought(ctx, request, commit)
		if err != nil {
			return nil, err
		}
		if brought {
			return g.describe(ctx, request)
		}
	}
	return nil, nil
}

func (g gitlab) path(request gitlabRequest, rest string) string {
	return fmt.Sprintf("%s/merge_requests/%d/%s", g.project, request.IID, rest)
}

// brought tells the commits that the merge put on the branch from others that GitLab associates with the request.
// GitLab rebases the source branch itself, so a rebase ends as a fast-forward or a merge commit.
func (g gitlab) brought(ctx context.Context, request gitlabRequest, commit string) (bool, error) {
	head := cmp.Or(request.SquashCommit, request.Head)
	switch landed := cmp.Or(request.MergeCommit, head); {
	case landed == request.Head:
		commits, err := list[gitlabCommit](ctx, g.api, g.path(request, "commits"))
		return slices.ContainsFunc(commits, func(own gitlabCommit) bool { return own.ID == commit }), err
	case landed != commit:
		return false, nil
	case landed == request.SquashCommit:
		return true, nil
	}
	merge, err := get[gitlabCommit](ctx, g.api, g.project+"/repository/commits/"+commit)
	return mergesOnly(merge.Parents, head), err
}

// describe goes by time, because the API does not say which head an approval
// was given to, and a project may keep approvals when the head changes.
func (g gitlab) describe(ctx context.Context, request gitlabRequest) (*Request, error) {
	if request.Merged.IsZero() {
		return nil, fmt.Errorf("merge request %d does not say when it was merged", request.IID)
	}
	r := newRecord(request.URL, request.Author.Username, request.Merged)
	if err := g.addVersions(ctx, r, request); err != nil {
		return nil, err
	}
	noted, err := g.addNotes(ctx, r, request)
	if err != nil {
		return nil, err
	}
	approvals, err := get[struct {
		By []struct {
			User gitlabUser
			At   time.Time `json:"approved_at"`
		} `json:"approved_by"`
	}](ctx, g.api, g.path(request, "approvals"))
	for _, approval := range approvals.By {
		last, when := noted[approval.User.Username], approval.At
		// Older servers date an approval only by its note, which is written a moment later.
		if when.IsZero() && last.approves {
			when = last.at
		}
		if last.approves || last.at.Before(when) {
			r.approved[approval.User.Username] = when
		}
	}
	return r.request(), err
}

// addVersions finds since when the merged head had been the head. A push to the target can add a version with the same one.
func (g gitlab) addVersions(ctx context.Context, r *record, request gitlabRequest) error {
	type version struct {
		ID      int64
		Head    string    `json:"head_commit_sha"`
		Created time.Time `json:"created_at"`
	}
	versions, err := list[version](ctx, g.api, g.path(request, "versions"))
	if err != nil {
		return err
	}
	slices.SortFunc(versions, func(a, b version) int { return cmp.Compare(b.ID, a.ID) })
	var since time.Time
	for _, version := range versions {
		if version.Head != request.Head {
			break
		}
		since = version.Created
	}
	if since.IsZero() {
		return fmt.Errorf("the last version of merge request %d is not the head that was merged", request.IID)
	}
	r.changedAt(since)
	return nil
}

type verdict struct {
	approves bool
	at       time.Time
}

// addNotes reads the notes that GitLab itself wrote, and returns each person's last verdict.
func (g gitlab) addNotes(ctx context.Context, r *record, request gitlabRequest) (map[string]verdict, error) {
	notes, err := list[struct {
		System  bool
		Body    string
		Author  gitlabUser
		Created time.Time `json:"created_at"`
	}](ctx, g.api, g.path(request, "notes?order_by=created_at&sort=asc"))
	verdicts := map[string]verdict{}
	for _, note := range notes {
		switch {
		case !note.System:
		case pushNote.MatchString(note.Body):
			r.authors = append(r.authors, note.Author.Username)
		case strings.HasPrefix(note.Body, "changed target branch from "):
			r.changedAt(note.Created)
		case note.Body == "approved this merge request":
			verdicts[note.Author.Username] = verdict{true, note.Created}
		case note.Body == "unapproved this merge request", note.Body == "requested changes":
			verdicts[note.Author.Username] = verdict{false, note.Created}
		}
	}
	return verdicts, err
}
