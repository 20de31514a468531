package testbed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// olderHead stands for the head that a request had before its last push.
const olderHead = "0123456789abcdef0123456789abcdef01234567"

// ForgeRequest is a pull or merge request. People are named by their logins. Commit and OpenedBy are enough.
type ForgeRequest struct {
	// Commit is where the merge left the branch. With Head, it tells how the request was merged.
	Commit string
	// Head defaults to the second parent of a merge commit, and otherwise to Commit, which makes a fast-forward.
	Head string
	// Base is where the branch was before, by default Commit's first parent. Set it where several commits landed.
	Base string
	// Squash is the commit that GitLab made of Head, where Commit merges that one in.
	Squash string
	// Branch is the target, by default main.
	Branch string

	OpenedBy string
	// PushedBy pushed the head, by default OpenedBy.
	PushedBy string
	// BegunBy pushed the first commit, and so made the branch, before the request was opened.
	BegunBy string
	// CommittedBy owns the address in the commits, by default OpenedBy. GitLab does not tell.
	CommittedBy string

	// ApprovedBy approved the head, and ApprovedEarlierBy the one before it.
	ApprovedBy, ApprovedEarlierBy []string
	// WithdrawnBy and ChangesRequestedBy approved the head, and then thought better of it.
	WithdrawnBy, ChangesRequestedBy []string
	// CommentedBy wrote "approved this merge request" in a comment, after all approvals.
	CommentedBy []string

	// ForcePushed makes the last push a force push, after which GitHub shows earlier reviews as being of the new head.
	ForcePushed bool
	// Retargeted changes the target branch after all approvals.
	Retargeted bool
	// TargetDeleted does so as GitLab does by itself, when the old target is merged and deleted.
	TargetDeleted bool
	// EarlierBase is the merge base on GitLab until after all approvals. No note tells of its change.
	EarlierBase string
	// Rebased says that GitLab made Commit by an automatic rebase, of which it records only that last commit. With Train it records all.
	Rebased, Train bool
	// HiddenNote keeps GitLab's note of the last push from the token, as a mention of another project in a commit's title does.
	HiddenNote bool
	// NoEvent leaves the last push out of GitLab's events and GitHub's activity.
	NoEvent bool
	// FromFork puts the request's branch in a fork that the token cannot read.
	FromFork bool
	// Open leaves the request unmerged, and OtherProject aims it at a fork.
	Open, OtherProject bool
	// Undated leaves out the time of approvals, as older versions of GitLab do.
	Undated bool
}

type forgeAction int

const (
	pushed forgeAction = iota
	approved
	withdrew
	requestedChanges
	commented
	retargeted
	targetDeleted
)

type forgeEvent struct {
	action forgeAction
	by     string
	head   string
	at     time.Time
}

// forgeRequest is a ForgeRequest with its defaults and its history.
type forgeRequest struct {
	ForgeRequest
	number int
	url    string
	// accounts are those that had each login when the request was made.
	accounts map[string]*forgeAccount
	stack    []*forgeRequest
	// commits are the request's own, and landed those that its merge put on the first-parent line.
	commits, landed []string
	parents         []string
	events          []forgeEvent
	opened, merged  time.Time
}

func newForgeRequest(repo *GitRepo, request ForgeRequest) *forgeRequest {
	repo.t.Helper()
	r := &forgeRequest{ForgeRequest: request, parents: strings.Fields(repo.Git("rev-parse", request.Commit+"^@"))}
	if len(r.parents) > 1 {
		r.Head = cmp.Or(r.Head, r.parents[1])
	}
	if len(r.parents) > 0 {
		r.Base = cmp.Or(r.Base, r.parents[0])
	}
	r.Head, r.Branch = cmp.Or(r.Head, r.Commit), cmp.Or(r.Branch, "main")
	since := func(args ...string) []string {
		if r.Base != "" {
			args = append(args, "^"+r.Base)
		}
		return strings.Fields(repo.Git(args...))
	}
	r.commits, r.landed = since("rev-list", r.Head), since("rev-list", "--first-parent", r.Commit)
	r.play()
	return r
}

// play lays out the request's history, an event a minute.
func (r *forgeRequest) play() {
	r.opened = time.Date(2025, time.March, 3, 9, 0, 0, 0, time.UTC)
	now, head := r.opened, olderHead
	add := func(action forgeAction, people ...string) {
		for _, by := range people {
			now = now.Add(time.Minute)
			r.events = append(r.events, forgeEvent{action, by, head, now})
		}
	}
	add(pushed, r.OpenedBy)
	add(approved, r.ApprovedEarlierBy...)
	head = r.Head
	add(pushed, cmp.Or(r.PushedBy, r.OpenedBy))
	add(approved, r.ApprovedBy...)
	add(approved, r.WithdrawnBy...)
	add(approved, r.ChangesRequestedBy...)
	add(withdrew, r.WithdrawnBy...)
	add(requestedChanges, r.ChangesRequestedBy...)
	add(commented, r.CommentedBy...)
	if r.Retargeted {
		add(retargeted, r.OpenedBy)
	}
	if r.TargetDeleted {
		add(targetDeleted, r.OpenedBy)
	}
	r.merged = now.Add(time.Minute)
}

func (r *forgeRequest) logins() []string {
	logins := []string{r.CommittedBy, r.BegunBy, "web-flow"}
	for _, event := range r.events {
		logins = append(logins, event.by)
	}
	return slices.DeleteFunc(logins, func(login string) bool { return login == "" })
}

// recordedPushes are the newest first.
func (r *forgeRequest) recordedPushes() (pushes []forgeEvent) {
	for _, event := range slices.Backward(r.events) {
		if event.action == pushed && (!r.NoEvent || event.head != r.Head) {
			pushes = append(pushes, event)
		}
	}
	if r.BegunBy != "" {
		pushes = append(pushes, forgeEvent{pushed, r.BegunBy, r.commits[len(r.commits)-1], r.opened.Add(-time.Hour)})
	}
	return pushes
}

func (r *forgeRequest) source() string { return fmt.Sprintf("change/%d", r.number) }

func (r *forgeRequest) sourceID() int {
	if r.FromFork {
		return otherForgeID
	}
	return forgeID
}

func (r *forgeRequest) projectID() int {
	if r.OtherProject {
		return otherForgeID
	}
	return forgeID
}

// ifMerged is the value of a field that is null in an open request.
func (r *forgeRequest) ifMerged(value any) any {
	if r.Open {
		return nil
	}
	return value
}
