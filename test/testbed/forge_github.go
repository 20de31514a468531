package testbed

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (f *Forge) routeGitHub(routes *http.ServeMux) {
	repo := "GET /repos/" + f.Project
	routes.HandleFunc(repo, func(w http.ResponseWriter, r *http.Request) {
		reply(w, r, object{"id": forgeID, "full_name": f.Project})
	})
	routes.Handle(repo+"/commits/{commit}/pulls", f.ofCommit(http.StatusUnprocessableEntity, f.associated(f.githubPull)))
	routes.Handle(repo+"/git/commits/{commit}", f.ofCommit(http.StatusNotFound, func(commit string, parents []string) any {
		listed := []object{}
		for _, parent := range parents {
			listed = append(listed, object{"sha": parent})
		}
		return object{"sha": commit, "parents": listed}
	}))
	routes.HandleFunc(repo+"/compare/{range}", f.githubCompare)
	routes.HandleFunc(repo+"/activity", f.githubActivity)
	routes.Handle(repo+"/pulls/{number}/commits", f.ofRequest(githubCommits))
	routes.Handle(repo+"/pulls/{number}/reviews", f.ofRequest(githubReviews))
	routes.Handle(repo+"/issues/{number}/events", f.ofRequest(githubEvents))
}

func githubUser(login string) object { return object{"login": login} }

func (r *forgeRequest) source() string { return fmt.Sprintf("change/%d", r.number) }

func (f *Forge) githubPull(r *forgeRequest) object {
	state := "closed"
	if r.Open {
		state = "open"
	}
	return object{
		"number": r.number, "html_url": r.url, "state": state, "user": githubUser(r.OpenedBy),
		"created_at": r.opened, "merged_at": r.ifMerged(r.merged), "merge_commit_sha": r.Commit,
		"head": object{"ref": r.source(), "sha": r.Head, "repo": object{"id": forgeID, "full_name": f.Project}},
		"base": object{"ref": r.Branch, "sha": r.Base, "repo": object{"id": r.projectID()}},
	}
}

func (f *Forge) githubCompare(w http.ResponseWriter, r *http.Request) {
	counts, err := f.repo.command("rev-list", "--count", "--left-right", "--end-of-options", r.PathValue("range")).Output()
	var behind, ahead int
	if _, scanErr := fmt.Sscan(string(counts), &behind, &ahead); err != nil || scanErr != nil {
		http.NotFound(w, r)
		return
	}
	status := [2][2]string{{"identical", "ahead"}, {"behind", "diverged"}}[min(behind, 1)][min(ahead, 1)]
	reply(w, r, object{"status": status, "ahead_by": ahead, "behind_by": behind})
}

func (f *Forge) githubActivity(w http.ResponseWriter, r *http.Request) {
	var all []object
	for _, request := range f.requests {
		if request.source() != strings.TrimPrefix(r.URL.Query().Get("ref"), "refs/heads/") {
			continue
		}
		for _, event := range slices.Backward(request.events) {
			kind := "push"
			if request.ForcePushed && event.head == request.Head {
				kind = "force_push"
			}
			if event.action == pushed {
				all = append(all, object{"activity_type": kind, "after": event.head, "timestamp": event.at, "actor": githubUser(event.by)})
			}
		}
	}
	reply(w, r, all)
}

func githubCommits(r *forgeRequest) any {
	var all []object
	for _, commit := range slices.Backward(r.commits) {
		all = append(all, object{"sha": commit, "author": githubUser(cmp.Or(r.CommittedBy, r.OpenedBy)), "committer": githubUser("web-flow")})
	}
	return all
}

func githubReviews(r *forgeRequest) any {
	var all []object
	for _, event := range r.events {
		state, ok := map[forgeAction]string{approved: "APPROVED", requestedChanges: "CHANGES_REQUESTED", commented: "COMMENTED"}[event.action]
		if !ok {
			continue
		}
		if event.action == approved && slices.Contains(r.WithdrawnBy, event.by) {
			state = "DISMISSED"
		}
		if r.ForcePushed {
			event.head = r.Head
		}
		all = append(all, object{"user": githubUser(event.by), "state": state, "commit_id": event.head, "submitted_at": event.at})
	}
	return all
}

func githubEvents(r *forgeRequest) any {
	var all []object
	for _, event := range r.events {
		name := map[forgeAction]string{withdrew: "review_dismissed", retargeted: "base_ref_changed"}[event.action]
		if event.action == pushed && event.head == r.Head && r.ForcePushed {
			name = "head_ref_force_pushed"
		}
		if name != "" {
			all = append(all, object{"event": name, "actor": githubUser(event.by), "created_at": event.at})
		}
	}
	return all
}
