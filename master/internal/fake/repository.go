package fake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar/git"
)

// Repository is one branch in memory.
type Repository struct {
	mu      sync.Mutex
	commits map[string]git.Commit
	tip     git.Commit
	err     error
}

// Message stands in place of a file's name for the commit's message.
const Message = ""

// Commit adds one that replaces some files. It takes their names and texts in turn.
func (r *Repository) Commit(namesAndTexts ...string) git.Commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, files := git.Commit{ID: fmt.Sprintf("%08d", len(r.commits)+1), Author: "kim"}, fstest.MapFS{}
	if r.commits == nil {
		r.commits = map[string]git.Commit{}
	} else {
		files, next.Parents = maps.Clone(r.tip.Files.(fstest.MapFS)), []string{r.tip.ID}
	}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		if pair[0] == Message {
			next.Subject, next.Message = pair[1], pair[1]
			continue
		}
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	next.Files = files
	r.tip, r.commits[next.ID] = next, next
	return next
}

// Reset moves the branch to a commit, and makes fetches fail with err if that is not nil.
func (r *Repository) Reset(to git.Commit, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tip, r.err = to, err
}

// Fetch returns the branch's tip.
func (r *Repository) Fetch(context.Context) (git.Commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tip, r.err
}

// Resolve takes only a whole ID.
func (r *Repository) Resolve(_ context.Context, id string) (git.Commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if commit, found := r.commits[id]; found {
		return commit, nil
	}
	return git.Commit{}, fmt.Errorf("there is no commit %s", id)
}

// Descends follows the parents.
func (r *Repository) Descends(commit, ancestor string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for commit != ancestor && len(r.commits[commit].Parents) > 0 {
		commit = r.commits[commit].Parents[0]
	}
	return commit == ancestor, nil
}

// Input compiles a cluster whose only SLS file is sls, with the rules of the same commit.
func Input(t testing.TB, cluster, fleetYAML, sls string, moreFiles ...string) release.ReviewInput {
	t.Helper()
	commit := new(Repository).Commit(append(moreFiles, "fleet.yaml", fleetYAML, "top.sls", "base: {'*': [all]}", "all.sls", sls)...)
	return Must(Must(release.Open(commit, &fleet.Cache{})).ReviewInput(t.Context(), cluster))
}

// Branch is main.
func (*Repository) Branch() string { return "main" }

// Merged finds no merge.
func (*Repository) Merged(git.Commit) ([]git.Commit, bool, error) { return nil, true, nil }

// Combines is for rebased requests, which it has none of.
func (*Repository) Combines(_, _, _ string) (bool, error) { return false, nil }

// Beyond is for merges, which it has none of.
func (*Repository) Beyond(_, _ string) ([]git.Commit, error) { return nil, nil }
