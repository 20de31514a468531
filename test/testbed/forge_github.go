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
	routes.HandleFunc("GET /users/{login}", func(w http.ResponseWriter, r *http.Request) {
		if account := f.accounts.lookUp(r.PathValue("login")); account != nil {
			reply(w, r, githubAccount(account))
		} else {
			http.NotFound(w, r)
		}
	})
	routes.Handle(repo+"/stacks/{number}", f.ofRequest(githubStack))
	routes.Handle(repo+"/pulls/{number}", f.ofRequest(func(r *forgeRequest) any { return f.githubPull(r) }))
	routes.HandleFunc(repo+"/activity", f.githubActivity)
	routes.Handle(repo+"/pulls/{number}/commits", f.ofRequest(githubCommits))
	routes.Handle(repo+"/pulls/{number}/reviews", f.ofRequest(githubReviews))
	routes.Handle(repo+"/issues/{number}/events", f.ofRequest(githubEvents))
}

func githubAccount(account *forgeAccount) object {
	return object{"id": account.id, "login": account.login}
}

func (r *forgeRequest) githubUser(login string) object { return githubAccount(r.accounts[login]) }

func (f *Forge) githubPull(r *forgeRequest) object {
	state, source := "closed", f.Project
	if r.Open {
		state = "open"
	}
	if r.FromFork {
		source = "someone/fork"
	}
	target, stack := r.Branch, object(nil)
	if position := slices.Index(r.stack, r); position >= 0 {
		stack = object{"number": r.stack[0].number, "position": position + 1, "size": len(r.stack), "base": object{"ref": r.Branch}}
		if position > 0 {
			target = r.stack[position-1].source()
		}
	}
	return object{
		"number": r.number, "html_url": r.url, "state": state, "user": r.githubUser(r.OpenedBy), "stack": stack,
		"created_at": r.opened, "merged_at": r.ifMerged(r.merged), "merge_commit_sha": r.Commit,
		"head": object{"ref": r.source(), "sha": r.Head, "repo": object{"id": r.sourceID(), "full_name": source}},
		"base": object{"ref": target, "sha": r.Base, "repo": object{"id": r.projectID()}},
	}
}

// githubStack takes a stack by the number of its first request.
func githubStack(first *forgeRequest) any {
	members := []object{}
	for _, r := range first.stack {
		members = append(members, object{"number": r.number, "merged_at": r.ifMerged(r.merged), "head": object{"ref": r.source(), "sha": r.Head}})
	}
	return object{"number": first.number, "base": object{"ref": first.Branch}, "pull_requests": members}
}

func (f *Forge) githubCompare(w http.ResponseWriter, r *http.Request) {
	counts, err := f.repo.command("rev-list", "--count", "--left-right", "--end-of-options", r.PathValue("range")).Output()
	var behind, ahead int
	if _, scanErr := fmt.Sscan(string(counts), &behind, &ahead); err != nil || scanErr != nil {
		http.NotFound(w, r)
		return
	}
	status := [2][2]string{{"identical", "ahead"}, {"behind", "diverged"}}[min(behind, 1)][min(ahead, 1)]
	commits := []object{}
	for _, commit := range strings.Fields(f.repo.Git("rev-list", "--reverse", "--right-only", "--end-of-options", r.PathValue("range"))) {
		commits = append(commits, object{"sha": commit})
	}
	reply(w, r, object{"status": status, "ahead_by": ahead, "behind_by": behind, "commits": commits})
}

func (f *Forge) githubActivity(w http.ResponseWriter, r *http.Request) {
	var all []object
	for _, request := range f.requests {
		if request.source() != strings.TrimPrefix(r.URL.Query().Get("ref"), "refs/heads/") {
			continue
		}
		for _, event := range request.recordedPushes() {
			kind := "push"
			if request.ForcePushed && event.head == request.Head {
				kind = "force_push"
			}
			all = append(all, object{"activity_type": kind, "after": event.head, "timestamp": event.at, "actor": request.githubUser(event.by)})
		}
	}
	reply(w, r, all)
}

func githubCommits(r *forgeRequest) any {
	var all []object
	for _, commit := range slices.Backward(r.commits) {
		all = append(all, object{"sha": commit, "author": r.githubUser(cmp.Or(r.CommittedBy, r.OpenedBy)), "committer": r.githubUser("web-flow")})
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
		all = append(all, object{"user": r.githubUser(event.by), "state": state, "commit_id": event.head, "submitted_at": event.at})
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
			all = append(all, object{"event": name, "actor": r.githubUser(event.by), "created_at": event.at})
		}
	}
	return all
}
