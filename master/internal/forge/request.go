package forge

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// deletedUser is what both forges call an account that is gone.
const deletedUser = "ghost"

// Account is a user of the forge. Only the ID identifies it: a login can be given up, and then claimed by anyone.
type Account struct {
	ID    int64
	Login string
}

// Request is a merged pull or merge request.
type Request struct {
	URL string
	// Authors are who opened it and then, sorted, all others whom the forge ties to its commits or pushes.
	Authors []Account
	// Incomplete says why there may be more authors, if there may.
	Incomplete string
	// Approvers are those whose approval stands for the head that was merged, sorted. Authors may be among them.
	Approvers []Account
	// Rebased is set if the forge made the commit by rebasing the request, and does not say which commits are the result.
	// The request then counts only if the caller finds its changes in the files.
	Rebased *Rebase
}

// Rebase describes a request as it was before the forge rebased it.
type Rebase struct {
	Head string
	// Commits is how many it had. A rebase makes no more than that.
	Commits int
}

// record gathers what happened in a request.
type record struct {
	url    string
	opener Account
	merged time.Time
	// changed is when its head or its target last changed.
	changed    time.Time
	authors    []Account
	incomplete string
	approved   map[Account]time.Time
}

func newRecord(url string, opener Account, merged time.Time) *record {
	opener.Login = cmp.Or(opener.Login, deletedUser)
	return &record{url: url, opener: opener, merged: merged, approved: map[Account]time.Time{}}
}

func (r *record) changedAt(when time.Time) {
	if when.After(r.changed) {
		r.changed = when
	}
}

// pushedBy adds an author who cannot be left out, even if the account is gone.
func (r *record) pushedBy(account Account) {
	account.Login = cmp.Or(account.Login, deletedUser)
	r.authors = append(r.authors, account)
}

func (r *record) request() Request {
	byLogin := func(a, b Account) int { return cmp.Or(cmp.Compare(a.Login, b.Login), cmp.Compare(a.ID, b.ID)) }
	others := slices.DeleteFunc(r.authors, func(account Account) bool { return account.Login == "" || account == r.opener })
	slices.SortFunc(others, byLogin)
	request := Request{URL: r.url, Authors: append([]Account{r.opener}, slices.Compact(others)...), Incomplete: r.incomplete}
	for _, account := range slices.SortedFunc(maps.Keys(r.approved), byLogin) {
		if when := r.approved[account]; account.Login != "" && when.After(r.changed) && !when.After(r.merged) {
			request.Approvers = append(request.Approvers, account)
		}
	}
	return request
}

func (r Request) clone() Request {
	r.Authors, r.Approvers = slices.Clone(r.Authors), slices.Clone(r.Approvers)
	if r.Rebased != nil {
		r.Rebased = new(*r.Rebased)
	}
	return r
}

// mergesOnly reports whether a commit's parents are the target branch and head. Both forges also call a request
// merged when someone pushes a merge of a branch that holds its head and more.
func mergesOnly(parents []string, head string) bool { return len(parents) == 2 && parents[1] == head }
