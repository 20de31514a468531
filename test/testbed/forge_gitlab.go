package testbed

import (
	"net/http"
	"net/url"
	"slices"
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
	routes.Handle(project+"/merge_requests/{number}/commits", f.ofRequest(gitlabCommits))
	routes.Handle(project+"/merge_requests/{number}/versions", f.ofRequest(gitlabVersions))
	routes.Handle(project+"/merge_requests/{number}/notes", f.ofRequest(gitlabNotes))
	routes.Handle(project+"/merge_requests/{number}/approvals", f.ofRequest(gitlabApprovals))
}

func gitlabUser(login string) object { return object{"username": login} }

func gitlabRequest(r *forgeRequest) object {
	request := object{
		"iid": r.number, "web_url": r.url, "state": "merged", "author": gitlabUser(r.OpenedBy), "merged_at": r.ifMerged(r.merged),
		"target_project_id": r.projectID(), "target_branch": r.Branch, "sha": r.Head, "merge_commit_sha": nil, "squash_commit_sha": nil,
	}
	switch {
	case r.Open:
		request["state"] = "opened"
	case r.Commit == r.Head:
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
	all := []object{{"id": len(r.events) + 1, "head_commit_sha": r.Head, "created_at": r.merged}}
	for i, event := range slices.Backward(r.events) {
		if event.action == pushed || event.action == retargeted {
			all = append(all, object{"id": i + 1, "head_commit_sha": event.head, "created_at": event.at})
		}
	}
	return all
}

func gitlabNotes(r *forgeRequest) any {
	bodies := map[forgeAction]string{
		pushed: "added 1 commit\n\n<ul><li>0123abcd - Change the pillar</li></ul>", retargeted: "changed target branch from `other` to `main`",
		approved: "approved this merge request", withdrew: "unapproved this merge request", requestedChanges: "requested changes",
		commented: "approved this merge request",
	}
	var all []object
	for _, event := range r.events {
		all = append(all, object{"system": event.action != commented, "body": bodies[event.action], "author": gitlabUser(event.by), "created_at": event.at})
	}
	return all
}

func gitlabApprovals(r *forgeRequest) any {
	all, seen := []object{}, slices.Clone(r.WithdrawnBy)
	for _, event := range slices.Backward(r.events) {
		if event.action != approved || slices.Contains(seen, event.by) {
			continue
		}
		approval := object{"user": gitlabUser(event.by)}
		if !r.Undated {
			approval["approved_at"] = event.at
		}
		all, seen = append(all, approval), append(seen, event.by)
	}
	return object{"approved_by": all}
}
