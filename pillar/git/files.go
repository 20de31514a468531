package git

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	maxLinks      = 40
	maxLinkLength = 4096
)

var (
	errOutside   = errors.New("a symbolic link leads outside the repository")
	errLinkLoop  = errors.New("too many levels of symbolic links")
	errSubmodule = errors.New("git submodules are not fetched; commit the files themselves, for example with `git subtree`")
	errFolder    = errors.New("is a directory")
)

// files is the tree of one commit.
type files struct {
	cache *store
	root  plumbing.Hash
	time  time.Time
	// folders maps a tree's hash to its []object.TreeEntry, sorted by name.
	folders sync.Map
}

// Open implements fs.FS.
func (f *files) Open(name string) (fs.File, error) {
	return at(f, "open", name, true, func(entry object.TreeEntry) (fs.File, error) {
		if entry.Mode == filemode.Submodule {
			return nil, errSubmodule
		}
		stat, err := f.stat(entry)
		if err != nil {
			return nil, err
		}
		if entry.Mode != filemode.Dir {
			return newFile(stat, name), nil
		}
		entries, err := f.list(entry.Hash)
		return &folder{stat, entries}, err
	})
}

// Stat implements fs.StatFS, without reading the file.
func (f *files) Stat(name string) (fs.FileInfo, error) { return at(f, "stat", name, true, f.info) }

// Lstat implements fs.ReadLinkFS.
func (f *files) Lstat(name string) (fs.FileInfo, error) { return at(f, "lstat", name, false, f.info) }

// ReadLink implements fs.ReadLinkFS.
func (f *files) ReadLink(name string) (string, error) {
	return at(f, "readlink", name, false, f.target)
}

// at applies use to the entry at name, and gives errors the form that io/fs asks for.
func at[T any](f *files, op, name string, follow bool, use func(object.TreeEntry) (T, error)) (T, error) {
	var result, none T
	entry, err := f.find(name, follow)
	if err == nil {
		entry.Name = path.Base(name)
		result, err = use(entry)
	}
	if err != nil {
		return none, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return result, nil
}

// find walks name as the kernel would. With follow, a link in last place is followed too.
func (f *files) find(name string, follow bool) (object.TreeEntry, error) {
	var none object.TreeEntry
	if !fs.ValidPath(name) {
		return none, fs.ErrInvalid
	}
	trail := []object.TreeEntry{{Mode: filemode.Dir, Hash: f.root}}
	for links, rest := 0, strings.Split(name, "/"); len(rest) > 0; {
		var err error
		if trail, err = f.step(trail, rest[0]); err != nil {
			return none, err
		}
		rest = rest[1:]
		last := trail[len(trail)-1]
		if last.Mode != filemode.Symlink || (len(rest) == 0 && !follow) {
			continue
		}
		target, err := f.target(last)
		switch links++; {
		case err != nil:
			return none, err
		case links > maxLinks:
			return none, errLinkLoop
		case path.IsAbs(target):
			return none, errOutside
		}
		trail, rest = trail[:len(trail)-1], append(strings.Split(target, "/"), rest...)
	}
	return trail[len(trail)-1], nil
}

// step moves from the end of trail by one element of a path.
func (f *files) step(trail []object.TreeEntry, element string) ([]object.TreeEntry, error) {
	here := trail[len(trail)-1]
	switch {
	case here.Mode == filemode.Submodule:
		return nil, errSubmodule
	case here.Mode != filemode.Dir:
		return nil, fs.ErrNotExist
	case element == "" || element == ".":
		return trail, nil
	case element == ".." && len(trail) == 1:
		return nil, errOutside
	case element == "..":
		return trail[:len(trail)-1], nil
	}
	entries, err := f.entries(here.Hash)
	if err != nil {
		return nil, err
	}
	i, found := slices.BinarySearchFunc(entries, object.TreeEntry{Name: element}, byName)
	if !found {
		return nil, fs.ErrNotExist
	}
	return append(trail, entries[i]), nil
}

func byName(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) }

func (f *files) entries(hash plumbing.Hash) ([]object.TreeEntry, error) {
	if known, ok := f.folders.Load(hash); ok {
		return known.([]object.TreeEntry), nil
	}
	found, err := f.cache.object(hash)
	if err != nil {
		return nil, err
	}
	tree, ok := found.(*object.Tree)
	if !ok {
		return nil, fmt.Errorf("%s is a %s, not a folder", hash, found.Type())
	}
	// git sorts a folder as if its name ended in a slash.
	entries := slices.SortedFunc(slices.Values(tree.Entries), byName)
	for i, entry := range entries {
		// With two files of one name, a reviewer could be shown one while the other is applied.
		repeated := i > 0 && entry.Name == entries[i-1].Name
		if repeated || entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
			return nil, fmt.Errorf("the commit has an invalid or repeated file name, %q; run `git fsck`", entry.Name)
		}
	}
	f.folders.Store(hash, entries)
	return entries, nil
}

func (f *files) list(hash plumbing.Hash) ([]fs.DirEntry, error) {
	entries, err := f.entries(hash)
	list := make([]fs.DirEntry, len(entries))
	for i, entry := range entries {
		list[i] = info{files: f, entry: entry}
	}
	return list, err
}

func (f *files) stat(entry object.TreeEntry) (stat info, err error) {
	stat = info{files: f, entry: entry}
	if entry.Mode.IsFile() {
		stat.size, err = f.cache.size(entry.Hash)
	}
	return stat, err
}

func (f *files) info(entry object.TreeEntry) (fs.FileInfo, error) { return f.stat(entry) }

func (f *files) target(link object.TreeEntry) (string, error) {
	stat, err := f.stat(link)
	if err != nil {
		return "", err
	}
	if link.Mode != filemode.Symlink || stat.size == 0 || stat.size > maxLinkLength {
		return "", fs.ErrInvalid
	}
	target, err := f.cache.blob(link.Hash)
	return string(target), err
}
