package testbed

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// routeGitLab plays a project that keeps approvals when the head changes, which is the harder case.
func (f *Forge) routeGitLab(routes *http.ServeMux) {
	project := "GET /api/v4/projects/" + url.PathEscape(f.Project)
	routes.HandleFunc(project, func(w http.ResponseWriter, r *http.Request) {
		reply(w, r, object{"id": forgeID, "path_with_namespace": f.Project})
	})
	routes.Handle(project+"/repository/commits/{commit}/merge_requests", f.ofCommit(http.StatusNotFound, f.associated(gitlabRequest)))
	routes.Handle(project+"/repository/commits/{commit}", f.ofCommit(http.StatusNotFound, func(commit string, parents []string) any {
		return object{"id": commit, "parent_ids": parents}
	}))
	routes.HandleFunc(project+"/repository/merge_base", func(w http.ResponseWriter, r *http.Request) {
		if base, err := f.repo.command(append([]string{"merge-base", "--end-of-options"}, r.URL.Query()["refs[]"]...)...).Output(); err == nil {
			reply(w, r, object{"id": strings.TrimSpace(string(base))})
		} else {
			http.NotFound(w, r)
		}
	})
	routes.HandleFunc("GET /api/v4/users", func(w http.ResponseWriter, r *http.Request) {
		var found []object
		if account := f.accounts.lookUp(r.URL.Query().Get("username")); account != nil {
			found = append(found, gitlabAccount(account))
		}
		reply(w, r, found)
	})
	routes.HandleFunc(fmt.Sprintf("GET /api/v4/projects/%d/events", forgeID), f.gitlabEvents)
	routes.Handle(project+"/merge_requests/{number}/commits", f.ofRequest(gitlabCommits))
	routes.Handle(project+"/merge_requests/{number}/versions", f.ofRequest(gitlabVersions))
	routes.Handle(project+"/merge_requests/{number}/notes", f.ofRequest(gitlabNotes))
	routes.Handle(project+"/merge_requests/{number}/approvals", f.ofRequest(gitlabApprovals))
}

func gitlabAccount(account *forgeAccount) object {
	return object{"id": account.id, "username": account.login}
}

func (r *forgeRequest) gitlabUser(login string) object { return gitlabAccount(r.accounts[login]) }

func (f *Forge) gitlabEvents(w http.ResponseWriter, r *http.Request) {
	var all []object
	for _, request := range slices.Backward(f.requests) {
		for _, event := range request.recordedPushes() {
			push := object{"action": "pushed", "ref_type": "branch", "ref": request.source(), "commit_to": event.head}
			if event.at.Before(request.opened) {
				push["action"] = "created"
			}
			all = append(all, object{"author": request.gitlabUser(event.by), "created_at": event.at, "push_data": push})
		}
	}
	reply(w, r, all)
}

func gitlabRequest(r *forgeRequest) object {
	request := object{
		"iid": r.number, "web_url": r.url, "state": "merged", "author": r.gitlabUser(r.OpenedBy), "merged_at": r.ifMerged(r.merged),
		"created_at": r.opened, "source_project_id": r.sourceID(), "source_branch": r.source(),
		"target_project_id": r.projectID(), "target_branch": r.Branch, "sha": r.Head, "merge_commit_sha": nil, "squash_commit_sha": nil,
	}
	switch {
	case r.Open:
		request["state"] = "opened"
	case r.Commit == r.Head, r.Rebased && len(r.parents) < 2:
	case len(r.parents) < 2:
		request["squash_commit_sha"] = r.Commit
	default:
		request["merge_commit_sha"] = r.Commit
		if r.Squash != "" {
			request["squash_commit_sha"] = r.Squash
		}
	}
	return request
}

func gitlabCommits(r *forgeRequest) any {
	var all []object
	for _, commit := range r.commits {
		all = append(all, object{"id": commit})
	}
	return all
}

func gitlabVersions(r *forgeRequest) any {
	// A push to the target branch has renewed the diff just before the merge.
	all := []object{{"id": len(r.events) + 1, "head_commit_sha": r.Head, "base_commit_sha": r.Base, "created_at": r.merged}}
	for i, event := range slices.Backward(r.events) {
		if event.action == pushed || event.action == retargeted || event.action == targetDeleted {
			all = append(all, object{"id": i + 1, "head_commit_sha": event.head, "base_commit_sha": cmp.Or(r.EarlierBase, r.Base), "created_at": event.at})
		}
	}
	return all
}

func gitlabNotes(r *forgeRequest) any {
	bodies := map[forgeAction]string{
		targetDeleted: "deleted the `other` branch. This merge request now targets the `main` branch",
		retargeted:    "changed target branch from `other` to `main`",
		approved:      "approved this merge request", withdrew: "unapproved this merge request", requestedChanges: "requested changes",
		commented: "approved this merge request",
	}
	var all []object
	for i, event := range r.events {
		if event.action == pushed && event.head == r.Head && r.HiddenNote {
			continue
		}
		bodies[pushed] = fmt.Sprintf("added 1 commit\n\n<ul><li>%.8s - Change the pillar</li></ul>\n\n[Compare with previous version](/diffs?diff_id=%d&start_sha=%s)", event.head, i+1, olderHead)
		all = append(all, object{"system": event.action != commented, "body": bodies[event.action], "author": r.gitlabUser(event.by), "created_at": event.at})
	}
	return all
}

func gitlabApprovals(r *forgeRequest) any {
	all, seen := []object{}, slices.Clone(r.WithdrawnBy)
	for _, event := range slices.Backward(r.events) {
		if event.action != approved || slices.Contains(seen, event.by) {
			continue
		}
		approval := object{"user": r.gitlabUser(event.by)}
		if !r.Undated {
			approval["approved_at"] = event.at
		}
		all, seen = append(all, approval), append(seen, event.by)
	}
	return object{"approved_by": all}
}
