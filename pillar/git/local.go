package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
)

// local reads a repository on disk. go-git's own transport for this runs the
// git program, and its PlainOpen refuses repositories with per-worktree settings.
type local struct{ storage *filesystem.Storage }

// dialLocal opens the repository anew each time, because git may have repacked it.
func dialLocal(path string) dialer {
	return func(ctx context.Context, _ watchdog) (origin, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		dir, err := gitDir(path)
		if err != nil {
			return nil, err
		}
		if err := CheckFormat(path); err != nil {
			return nil, err
		}
		layout := dotgit.NewRepositoryFilesystem(osfs.New(dir), osfs.New(pointedAt(dir, "commondir", "")))
		storage := filesystem.NewStorageWithOptions(layout, newObjectCache(), filesystem.Options{AlternatesFS: osfs.New("/")})
		return local{storage}, nil
	}
}

// gitDir finds git's own folder for a work tree, a linked work tree or a bare repository.
func gitDir(path string) (string, error) {
	for _, dir := range []string{filepath.Join(path, ".git"), pointedAt(path, ".git", "gitdir:")} {
		_, err := os.Stat(filepath.Join(dir, "HEAD"))
		if err == nil {
			return dir, nil
		}
		if errors.Is(err, os.ErrPermission) {
			return "", err
		}
	}
	return "", errors.New("it is not the top folder of a git repository; check the path, or run `git init` there")
}

// pointedAt returns the folder that the file name in dir points at, or dir if there is no such file.
func pointedAt(dir, name, prefix string) string {
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return dir
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	credential.ResolvePaths(dir, &target)
	return target
}

func (l local) references() storer.ReferenceStorer { return l.storage }

func (l local) close() { _ = l.storage.Close() }

func (l local) pack(ctx context.Context, wants []plumbing.Hash, cache *store, to io.Writer) error {
	shallow, err := l.storage.Shallow()
	if err != nil {
		return err
	}
	var lacking []plumbing.Hash
	seen := map[plumbing.Hash]bool{}
	need := func(hashes []plumbing.Hash) {
		for _, hash := range hashes {
			if !seen[hash] && !cache.has(hash) {
				lacking = append(lacking, hash)
			}
			seen[hash] = true
		}
	}
	need(wants)
	for next := 0; next < len(lacking); next++ { //nolint:intrange // The list grows as it is walked.
		if err := ctx.Err(); err != nil {
			return err
		}
		found, err := object.GetObject(l.storage, lacking[next])
		if err != nil {
			return fmt.Errorf("reading %s: %w; is it a partial clone?", lacking[next], err)
		}
		need(referents(found, shallow))
	}
	// A window of one keeps the deltas that git made, and looks for no more.
	_, err = packfile.NewEncoder(to, borrowing{l.storage}, false).Encode(lacking, 1)
	return err
}

// borrowing also finds the objects that a `git clone --shared` borrows, which go-git's DeltaObject does not.
type borrowing struct{ *filesystem.Storage }

func (b borrowing) DeltaObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	if delta, err := b.Storage.DeltaObject(kind, hash); err == nil {
		return delta, nil
	}
	return b.EncodedObject(kind, hash)
}

// referents returns the objects that of refers to directly.
func referents(of object.Object, shallow []plumbing.Hash) []plumbing.Hash {
	var hashes []plumbing.Hash
	switch of := of.(type) {
	case *object.Tag:
		hashes = append(hashes, of.Target)
	case *object.Commit:
		hashes = append(hashes, of.TreeHash)
		if !slices.Contains(shallow, of.Hash) {
			hashes = append(hashes, of.ParentHashes...)
		}
	case *object.Tree:
		for _, entry := range of.Entries {
			if entry.Mode != filemode.Submodule {
				hashes = append(hashes, entry.Hash)
			}
		}
	}
	return hashes
}
