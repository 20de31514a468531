package forge

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// deletedUser is what both forges call an account that is gone.
const deletedUser = "ghost"

// Request is a merged pull or merge request. People are named by their logins.
type Request struct {
	URL string
	// Authors are who opened it and then, sorted, all others whom the forge ties to its commits or pushes.
	Authors []string
	// Approvers are those whose approval stands for the head that was merged, sorted. Authors may be among them.
	Approvers []string
}

// record gathers what happened in a request.
type record struct {
	url, opener string
	merged      time.Time
	// changed is when its head or its target last changed.
	changed  time.Time
	authors  []string
	approved map[string]time.Time
}

func newRecord(url, opener string, merged time.Time) *record {
	return &record{url: url, opener: cmp.Or(opener, deletedUser), merged: merged, approved: map[string]time.Time{}}
}

func (r *record) changedAt(when time.Time) {
	if when.After(r.changed) {
		r.changed = when
	}
}

func (r *record) request() *Request {
	others := slices.DeleteFunc(r.authors, func(login string) bool { return login == "" || login == r.opener })
	slices.Sort(others)
	request := &Request{URL: r.url, Authors: append([]string{r.opener}, slices.Compact(others)...)}
	for _, login := range slices.Sorted(maps.Keys(r.approved)) {
		if when := r.approved[login]; login != "" && when.After(r.changed) && !when.After(r.merged) {
			request.Approvers = append(request.Approvers, login)
		}
	}
	return request
}

// mergesOnly reports whether a commit's parents are the target branch and head. Both forges also call a request
// merged when someone pushes a merge of a branch that holds its head and more.
func mergesOnly(parents []string, head string) bool { return len(parents) == 2 && parents[1] == head }
