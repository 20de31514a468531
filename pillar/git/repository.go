// Package git follows a branch of a repository and serves its commits as file systems. It needs no git program.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

const (
	// stallLimit is how long a server may send nothing. While git prepares a pack, it sends a sign of life every 5 seconds.
	stallLimit = 25 * time.Second
	// fetchTimeout ends a fetch from a server that never stops sending, whatever the caller's context allows.
	fetchTimeout = 5 * time.Minute
)

// origin is one conversation with the followed repository, on disk or over the network.
type origin interface {
	references() storer.ReferenceStorer
	// pack writes a packfile with all that wants reach, except what it knows to be in the cache. It works once.
	pack(ctx context.Context, wants []plumbing.Hash, cache *store, to io.Writer) error
	close()
}

type dialer func(context.Context, watchdog) (origin, error)

// Repository is a cache of a repository. It is safe for concurrent use.
type Repository struct {
	url    string
	branch string
	dial   dialer
	cache  *store
	// stallLimit is shorter in tests.
	stallLimit time.Duration
	// following is the branch of the last Fetch.
	following atomic.Pointer[string]
	merges    *merges
}

// Commit is one version of the pillar.
type Commit struct {
	ID string
	// Parents are full hashes, except those that a shallow clone lacks.
	Parents []string
	// Author is "NAME <ADDRESS>". Like Subject, it is whatever the committer typed, and proves nothing.
	Author  string
	Subject string
	// Message is whole, with the subject.
	Message string
	Time    time.Time
	// Files is safe for concurrent use, and follows symbolic links only within the commit.
	Files fs.FS

	cache *store
}

// Open checks the configuration and opens the cache. It does not contact the repository.
func Open(config Config, cacheDir string) (*Repository, error) {
	dial, err := config.dialer()
	if err != nil {
		return nil, fmt.Errorf("repository: %w", err)
	}
	branch := strings.TrimPrefix(config.Branch, "refs/heads/")
	if branch != "" && plumbing.NewBranchReferenceName(branch).Validate() != nil {
		return nil, fmt.Errorf("repository: %q is not a valid branch name", config.Branch)
	}
	cache, err := openStore(cacheDir)
	if err != nil {
		return nil, fmt.Errorf("repository: %w", err)
	}
	return &Repository{url: config.URL, branch: branch, dial: dial, cache: cache, stallLimit: stallLimit, merges: newMerges(cache)}, nil
}

// Branch is the short name of the followed branch. Where none is configured,
// it is what HEAD named at the last Fetch, and empty before the first.
func (r *Repository) Branch() string {
	if name := r.following.Load(); name != nil {
		return *name
	}
	return r.branch
}

// Fetch returns the latest commit of the branch, whether or not it descends from the last one.
func (r *Repository) Fetch(ctx context.Context) (Commit, error) {
	var head plumbing.Hash
	var name plumbing.ReferenceName
	err := r.download(ctx, func(refs storer.ReferenceStorer) (wants []plumbing.Hash, err error) {
		if name, err = branchName(refs, r.branch); err == nil {
			head, err = branchHead(refs, name)
		}
		return []plumbing.Hash{head}, err
	})
	if err == nil {
		r.following.Store(new(strings.TrimPrefix(name.String(), "refs/heads/")))
		err = r.cache.setHead(head)
	}
	return r.commit(head, err)
}

// Descends reports whether ancestor is commit or one of its ancestors. Both are full hashes.
func (r *Repository) Descends(commit, ancestor string) (bool, error) {
	if !plumbing.IsHash(commit) || !r.cache.has(plumbing.NewHash(commit)) {
		return false, fmt.Errorf("repository %s: commit %q has not been fetched", r.url, commit)
	}
	target := plumbing.NewHash(ancestor)
	if !plumbing.IsHash(ancestor) || !r.cache.has(target) {
		return false, nil
	}
	for hash, err := range r.cache.history(plumbing.NewHash(commit)) {
		if err != nil || hash == target {
			return err == nil, err
		}
	}
	return false, nil
}

// download brings into the cache what choose picks from the origin's references.
func (r *Repository) download(ctx context.Context, choose func(storer.ReferenceStorer) ([]plumbing.Hash, error)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer func() {
		// A cancelled transport only says that its connection was closed.
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	from, err := r.dial(ctx, watchdog{r.stallLimit, abort})
	if err != nil {
		return err
	}
	defer from.close()
	wants, err := choose(from.references())
	if err != nil {
		return err
	}
	if wants = r.cache.missing(wants); len(wants) == 0 {
		return nil
	}
	return r.cache.addPack(func(to io.Writer) error { return from.pack(ctx, wants, r.cache, to) })
}

// commit describes the commit that a search found, or gives the search's error its context.
func (r *Repository) commit(hash plumbing.Hash, searchErr error) (Commit, error) {
	if searchErr != nil {
		return Commit{}, fmt.Errorf("repository %s: %w", r.url, searchErr)
	}
	found, err := r.cache.commit(hash)
	if err != nil {
		return Commit{}, fmt.Errorf("repository %s: %w", r.url, err)
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(found.Message), "\n")
	when := found.Committer.When.UTC()
	var parents []string
	for _, parent := range found.ParentHashes {
		if r.cache.has(parent) {
			parents = append(parents, parent.String())
		}
	}
	return Commit{
		ID: found.Hash.String(), Parents: parents, Author: found.Author.String(), Subject: strings.TrimSpace(subject), Message: found.Message, Time: when,
		Files: &files{cache: r.cache, root: found.TreeHash, time: when}, cache: r.cache,
	}, nil
}

var errEmpty = errors.New("it has no commits yet; commit the pillar first")

func branchName(refs storer.ReferenceStorer, configured string) (plumbing.ReferenceName, error) {
	if configured != "" {
		return plumbing.NewBranchReferenceName(configured), nil
	}
	head, err := refs.Reference(plumbing.HEAD)
	if err != nil && !errors.Is(err, plumbing.ErrReferenceNotFound) {
		return "", err
	}
	// A detached HEAD is not followed: during a rebase it passes through half-done work.
	if err != nil || head.Type() != plumbing.SymbolicReference {
		return "", errors.New("its HEAD names no branch; check one out there, or set branch")
	}
	return head.Target(), nil
}

func branchHead(refs storer.ReferenceStorer, name plumbing.ReferenceName) (plumbing.Hash, error) {
	head, err := storer.ResolveReference(refs, name)
	if err == nil {
		return head.Hash(), nil
	}
	if !errors.Is(err, plumbing.ErrReferenceNotFound) {
		return plumbing.ZeroHash, err
	}
	if all, err := tips(refs, "refs/"); err == nil && len(all) == 0 {
		return plumbing.ZeroHash, errEmpty
	}
	return plumbing.ZeroHash, fmt.Errorf("it has no branch %q; push that branch, or set branch to another", name.Short())
}

// tips returns what the references under the given prefixes point at.
func tips(refs storer.ReferenceStorer, prefixes ...string) ([]plumbing.Hash, error) {
	all, err := refs.IterReferences()
	if err != nil {
		return nil, err
	}
	var hashes []plumbing.Hash
	err = all.ForEach(func(ref *plumbing.Reference) error {
		for _, prefix := range prefixes {
			if ref.Type() == plumbing.HashReference && strings.HasPrefix(ref.Name().String(), prefix) {
				hashes = append(hashes, ref.Hash())
			}
		}
		return nil
	})
	return hashes, err
}
