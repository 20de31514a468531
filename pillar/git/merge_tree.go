package git

import (
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// maxBothChanged bounds the files and folders that both sides changed. A few objects can describe a tree of any size.
const maxBothChanged = 10_000

// treeMerge compares a merge's files with what its two sides call for.
type treeMerge struct {
	files  *files
	budget int
}

func folderEntry(hash plumbing.Hash) object.TreeEntry {
	return object.TreeEntry{Mode: filemode.Dir, Hash: hash}
}

// clean checks one name. Where a commit lacks the name, its entry is zero.
func (m *treeMerge) clean(base, ours, theirs, result object.TreeEntry) (bool, error) {
	if want, ok := oneSided(base, ours, theirs); ok {
		return result == want, nil
	}
	if m.budget--; m.budget < 0 {
		return false, nil
	}
	versions := [4]object.TreeEntry{base, ours, theirs, result}
	switch {
	case allOf(versions, filemode.Dir, filemode.Empty):
		return m.cleanFolder(versions)
	case allOf(versions, filemode.Regular, filemode.Executable):
		mode, _ := oneSided(base.Mode, ours.Mode, theirs.Mode)
		if mode != result.Mode {
			return false, nil
		}
		return m.cleanFile(versions)
	}
	return false, nil
}

// oneSided returns the merged value, unless the sides changed it in different ways.
func oneSided[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func allOf(versions [4]object.TreeEntry, modes ...filemode.FileMode) bool {
	return !slices.ContainsFunc(versions[:], func(entry object.TreeEntry) bool { return !slices.Contains(modes, entry.Mode) })
}

func (m *treeMerge) cleanFolder(versions [4]object.TreeEntry) (bool, error) {
	children := map[string][4]object.TreeEntry{}
	for i, folder := range versions {
		if folder.Mode == filemode.Empty {
			continue
		}
		entries, err := m.files.entries(folder.Hash)
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			child := children[entry.Name]
			child[i] = entry
			children[entry.Name] = child
		}
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		child := children[name]
		if clean, err := m.clean(child[0], child[1], child[2], child[3]); !clean {
			return false, err
		}
	}
	return true, nil
}

func (m *treeMerge) cleanFile(versions [4]object.TreeEntry) (bool, error) {
	var texts [4]string
	for i, file := range versions {
		content, err := m.files.cache.blob(file.Hash)
		if err != nil {
			return false, err
		}
		texts[i] = string(content)
	}
	want, ok := mergeText(texts[0], texts[1], texts[2])
	return ok && texts[3] == want, nil
}
