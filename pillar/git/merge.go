package git

import (
	"fmt"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxSide    = 1000
	keptMerges = 1024
)

// Merged returns the commits that a merge brings in, the nearest first: those that its other parents reach and
// its first does not. It is clean if it holds the changes of both sides and nothing else. A resolved conflict,
// a rename of a file that the other side changed, a third parent, and a missing or ambiguous merge base are not clean.
// A commit that is no merge brings in nothing, and is clean.
func (r *Repository) Merged(commit Commit) (side []Commit, clean bool, err error) {
	found, err := r.merges.of(plumbing.NewHash(commit.ID))
	if err != nil {
		return nil, false, fmt.Errorf("repository %s: %w", r.url, err)
	}
	side, err = r.commits(found.side)
	return side, found.clean, err
}

// Combines reports whether result has the files of a clean merge of head into onto, whatever its
// own parents are. So it recognises a rebase. All three are full hashes of commits that were fetched.
func (r *Repository) Combines(result, onto, head string) (bool, error) {
	key := combination{plumbing.NewHash(result), plumbing.NewHash(onto), plumbing.NewHash(head)}
	found, err := r.merges.recall(key, []plumbing.Hash{key.onto, key.head})
	if err != nil {
		return false, fmt.Errorf("repository %s: %w", r.url, err)
	}
	return found.clean, nil
}

// Beyond returns the commits that head reaches and base does not, the nearest first. Both are full hashes.
func (r *Repository) Beyond(head, base string) ([]Commit, error) {
	hashes, _, err := r.merges.side(plumbing.NewHash(base), plumbing.NewHash(head))
	if err != nil {
		return nil, fmt.Errorf("repository %s: %w", r.url, err)
	}
	return r.commits(hashes)
}

func (r *Repository) commits(hashes []plumbing.Hash) (all []Commit, _ error) {
	for _, hash := range hashes {
		commit, err := r.commit(hash, nil)
		if err != nil {
			return nil, err
		}
		all = append(all, commit)
	}
	return all, nil
}

type merge struct {
	side  []plumbing.Hash
	clean bool
}

// merges remembers its answers, because each costs a walk of the whole history and every cluster asks the same.
type merges struct {
	cache *store
	mu    sync.Mutex
	known *simplelru.LRU[combination, merge]
}

// combination is a commit, and the two that it should be the merge of. They are zero for its own parents.
type combination struct{ result, onto, head plumbing.Hash }

func newMerges(cache *store) *merges {
	known, _ := simplelru.NewLRU[combination, merge](keptMerges, nil) // Only a size below one fails.
	return &merges{cache: cache, known: known}
}

func (m *merges) of(hash plumbing.Hash) (merge, error) {
	commit, err := m.cache.commit(hash)
	if err != nil || commit.NumParents() < 2 {
		return merge{clean: true}, err
	}
	return m.recall(combination{result: hash}, commit.ParentHashes)
}

func (m *merges) recall(key combination, parents []plumbing.Hash) (merge, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if found, ok := m.known.Get(key); ok {
		return found, nil
	}
	found, err := m.examine(key.result, parents)
	if err == nil {
		m.known.Add(key, found)
	}
	return found, err
}

func (m *merges) examine(result plumbing.Hash, parents []plumbing.Hash) (merge, error) {
	side, shared, err := m.side(parents[0], parents[1:]...)
	if err != nil {
		return merge{}, err
	}
	bases, err := m.newest(shared)
	if err != nil || len(bases) != 1 || len(parents) != 2 {
		return merge{side: side}, err
	}
	var roots [4]object.TreeEntry
	for i, hash := range []plumbing.Hash{bases[0], parents[0], parents[1], result} {
		found, err := m.cache.commit(hash)
		if err != nil {
			return merge{}, err
		}
		roots[i] = folderEntry(found.TreeHash)
	}
	trees := treeMerge{&files{cache: m.cache}, maxBothChanged}
	clean, err := trees.clean(roots[0], roots[1], roots[2], roots[3])
	return merge{side, clean}, err
}

// side walks from heads until it meets base's history, and also returns where it met it.
// Git cuts such walks short by commit dates, but those are whatever the committer chose.
func (m *merges) side(base plumbing.Hash, heads ...plumbing.Hash) (side, shared []plumbing.Hash, err error) {
	mainline, err := m.reach(base)
	if err != nil {
		return nil, nil, err
	}
	seen := map[plumbing.Hash]bool{}
	for queue := slices.Clone(heads); len(queue) > 0; queue = queue[1:] {
		switch hash := queue[0]; {
		case seen[hash] || !m.cache.has(hash):
		case mainline[hash]:
			shared = append(shared, hash)
		case len(side) == maxSide:
			return nil, nil, fmt.Errorf("%s brings in more than %d commits; squash them", heads[0], maxSide)
		default:
			brought, err := m.cache.commit(hash)
			if err != nil {
				return nil, nil, err
			}
			side, queue = append(side, hash), append(queue, brought.ParentHashes...)
		}
		seen[queue[0]] = true
	}
	return side, shared, nil
}

// newest drops the commits that are ancestors of others among them.
func (m *merges) newest(commits []plumbing.Hash) ([]plumbing.Hash, error) {
	if len(commits) < 2 {
		return commits, nil
	}
	var parents []plumbing.Hash
	for _, hash := range commits {
		commit, err := m.cache.commit(hash)
		if err != nil {
			return nil, err
		}
		parents = append(parents, commit.ParentHashes...)
	}
	older, err := m.reach(parents...)
	return slices.DeleteFunc(commits, func(hash plumbing.Hash) bool { return older[hash] }), err
}

func (m *merges) reach(heads ...plumbing.Hash) (map[plumbing.Hash]bool, error) {
	reached := map[plumbing.Hash]bool{}
	for hash, err := range m.cache.history(heads...) {
		if err != nil {
			return nil, err
		}
		reached[hash] = true
	}
	return reached, nil
}
