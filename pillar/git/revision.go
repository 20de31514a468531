package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

var hashPrefix = regexp.MustCompile(`^[0-9a-fA-F]{4,40}$`)

// Resolve returns the commit that rev names: a hash, which may be short, a branch, a tag, HEAD, or a full
// reference such as refs/pull/7/head. A full hash that is in the cache needs no network.
func (r *Repository) Resolve(ctx context.Context, rev string) (Commit, error) {
	return r.commit(r.resolve(ctx, rev))
}

func (r *Repository) resolve(ctx context.Context, rev string) (plumbing.Hash, error) {
	if plumbing.IsHash(rev) {
		return r.resolveHash(ctx, rev)
	}
	if rev != "HEAD" && plumbing.NewBranchReferenceName(rev).Validate() != nil {
		return plumbing.ZeroHash, fmt.Errorf("%q is not a commit hash, branch, tag or reference", rev)
	}
	var found []plumbing.Hash
	err := r.download(ctx, func(refs storer.ReferenceStorer) (_ []plumbing.Hash, err error) {
		found, err = named(refs, rev)
		return found, err
	})
	switch {
	case err != nil:
		return plumbing.ZeroHash, err
	case len(found) == 1:
		return found[0], nil
	case hashPrefix.MatchString(rev):
		return r.resolveHash(ctx, rev)
	}
	if branch, isRemote := strings.CutPrefix(rev, "origin/"); isRemote {
		return plumbing.ZeroHash, fmt.Errorf("it has no branch %q; leave out the remote's name, and write %q", rev, branch)
	}
	return plumbing.ZeroHash, fmt.Errorf("it has no branch, tag or reference %q; push it first", rev)
}

// named returns what the name points at, or nothing.
func named(refs storer.ReferenceStorer, name string) ([]plumbing.Hash, error) {
	candidates := []string{"refs/heads/" + name, "refs/tags/" + name}
	if name == "HEAD" || strings.HasPrefix(name, "refs/") {
		candidates = []string{name}
	}
	var found []plumbing.Hash
	for _, candidate := range candidates {
		ref, err := storer.ResolveReference(refs, plumbing.ReferenceName(candidate))
		if err == nil {
			found = append(found, ref.Hash())
		} else if !errors.Is(err, plumbing.ErrReferenceNotFound) {
			return nil, err
		}
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%q is both a branch and a tag; say %s", name, strings.Join(candidates, " or "))
	}
	return found, nil
}

// resolveHash fetches ever more of the repository until the hash turns up, since few servers hand out a commit by its hash.
func (r *Repository) resolveHash(ctx context.Context, prefix string) (plumbing.Hash, error) {
	if hash := plumbing.NewHash(prefix); plumbing.IsHash(prefix) && r.cache.has(hash) {
		return hash, nil
	}
	for _, scope := range [][]string{{"refs/heads/", "refs/tags/"}, {"refs/", "HEAD"}} {
		err := r.download(ctx, func(refs storer.ReferenceStorer) ([]plumbing.Hash, error) { return tips(refs, scope...) })
		if err != nil {
			return plumbing.ZeroHash, err
		}
		found, err := r.cache.commitsWithPrefix(strings.ToLower(prefix))
		switch {
		case err != nil:
			return plumbing.ZeroHash, err
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return plumbing.ZeroHash, fmt.Errorf("%d commits begin with %s; give more of the hash", len(found), prefix)
		}
	}
	return plumbing.ZeroHash, fmt.Errorf("it has no commit %s; push it first", prefix)
}
