package forge

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// eventWindow is how long before a request was opened the pushes to its branch are searched for.
const eventWindow = 90 * 24 * time.Hour

var (
	pushNote = regexp.MustCompile(`^added \d+ (new )?commit`)
	// A push note lists commits and ends with a link to the version. Titles are escaped, so they cannot imitate either.
	notedCommit  = regexp.MustCompile(`<li>([0-9a-f]{7,40}) - `)
	notedVersion = regexp.MustCompile(`</ul>\s*\[[^\]<]*\]\([^)<]*[?&]diff_id=(\d+)[^)<]*\)\s*$`)
)

type gitlabEvent struct {
	Author  gitlabUser
	Created time.Time `json:"created_at"`
	Push    struct {
		Action, Ref string
		Type        string `json:"ref_type"`
		Head        string `json:"commit_to"`
	} `json:"push_data"`
}

// pushEvents lists the pushes to the request's branch, also those from before it was opened.
func (g gitlab) pushEvents(ctx context.Context, request gitlabRequest, commits []gitlabCommit) (pushes []gitlabEvent, _ error) {
	if request.SourceProject == 0 {
		return nil, nil // The fork has been deleted.
	}
	// Both dates are left out of the range, and are in the server's time zone.
	path := fmt.Sprintf("/projects/%d/events?action=pushed&sort=desc&after=%s&before=%s", request.SourceProject,
		request.Created.Add(-eventWindow).Format(time.DateOnly), request.Merged.AddDate(0, 0, 2).Format(time.DateOnly))
	for event, err := range each[gitlabEvent](ctx, g.api, path) {
		early := event.Created.Before(request.Created)
		switch push := event.Push; {
		case request.SourceProject != request.Project && isHidden(err):
			return pushes, nil // A token for the project need not reach its forks.
		case err != nil:
			return nil, err
		case push.Type != "branch" || push.Ref != request.SourceBranch || push.Action == "removed" || event.Created.After(request.Merged):
		case early && !hasGitLabCommit(commits, push.Head):
			return pushes, nil // The rest is earlier work on a branch of this name.
		case early && push.Action == "created":
			return append(pushes, event), nil
		default:
			pushes = append(pushes, event)
		}
	}
	return pushes, nil
}

// addPushers wants a note or an event for each new head. Either can be missing: GitLab hides a note that mentions
// something that the token cannot see, writes none for a push with no new commit, and has one event for a push of many branches.
func addPushers(r *record, versions []gitlabVersion, notes []gitlabNote, events []gitlabEvent) {
	for _, note := range notes {
		if pushNote.MatchString(note.Body) {
			r.pushedBy(Account(note.Author))
		}
	}
	// An event explains one arrival of a head, and not its return.
	unused := map[string]int{}
	for _, event := range events {
		r.pushedBy(Account(event.Author))
		unused[event.Push.Head]++
	}
	for i, version := range versions {
		if version.Head == "" || i > 0 && version.Head == versions[i-1].Head {
			continue
		}
		unused[version.Head]--
		// Whoever opens the request answers for its first head.
		if i > 0 && unused[version.Head] < 0 && !slices.ContainsFunc(notes, version.isNotedBy) {
			r.incomplete = fmt.Sprintf("GitLab does not say who pushed its head %.8s", version.Head)
		}
	}
}

// isNotedBy checks the commit too, since the note of one push links to the version of the next if that follows at once.
func (v gitlabVersion) isNotedBy(note gitlabNote) bool {
	link := notedVersion.FindStringSubmatch(note.Body)
	return pushNote.MatchString(note.Body) && link != nil && link[1] == strconv.FormatInt(v.ID, 10) &&
		slices.ContainsFunc(notedCommit.FindAllStringSubmatch(note.Body, -1), func(commit []string) bool { return strings.HasPrefix(v.Head, commit[1]) })
}
