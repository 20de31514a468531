package roots

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sort"
	"strings"
)

// maxListed also ends the walk where links lead to the same folders many times over.
const maxListed = 50_000

// SLS is a state file.
type SLS struct {
	// Name is dotted, as in "users.billing".
	Name string
	// Path is below the root, as in "users/billing/init.sls".
	Path string
}

type listing struct {
	// files is sorted by name.
	files []SLS
	// unread holds what may be folders but could not be read.
	unread []unread
	seen   int
}

type unread struct {
	prefix string
	err    error
}

// Named returns the state files whose names start with prefix, sorted by name.
// A name comes once for each file that has it. Do not change the slice.
func (s *Set) Named(prefix string) ([]SLS, error) {
	l, err := s.listing()
	if err != nil {
		return nil, err
	}
	for _, u := range l.unread {
		if strings.HasPrefix(u.prefix, prefix) || strings.HasPrefix(prefix, u.prefix) {
			return nil, u.err
		}
	}
	from := l.files[sort.Search(len(l.files), func(i int) bool { return l.files[i].Name >= prefix }):]
	return from[:sort.Search(len(from), func(i int) bool { return !strings.HasPrefix(from[i].Name, prefix) })], nil
}

func (s *Set) list() (*listing, error) {
	l := &listing{}
	for _, folder := range s.folders {
		top, _, err := s.resolve(folder)
		if err != nil {
			return nil, err
		}
		if s.walk(l, "", []string{top.Path}); l.seen > maxListed {
			return nil, fmt.Errorf("the pillar roots hold more than the limit of %d files and folders; narrow pillar_roots", maxListed)
		}
	}
	slices.SortStableFunc(l.files, func(a, b SLS) int { return strings.Compare(a.Name, b.Name) })
	return l, nil
}

// walk lists the folder that is called name. Its real path ends the trail of
// those that led to it.
func (s *Set) walk(l *listing, name string, trail []string) {
	folder := trail[len(trail)-1]
	entries, err := fs.ReadDir(s.files, folder)
	if err != nil {
		l.unread = append(l.unread, unread{dotted(name), err})
	}
	for _, entry := range entries {
		// No dotted name reaches a hidden file, and editors leave such files about.
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if l.seen++; l.seen > maxListed {
			return
		}
		child, target, isDir := name+entry.Name(), path.Join(folder, entry.Name()), entry.IsDir()
		stem, isSLS := strings.CutSuffix(child, ".sls")
		if entry.Type()&fs.ModeSymlink != 0 && !isSLS {
			l.seen += len(trail) // Following a link costs a look at each folder above it.
			if place, info, err := s.resolve(target); err == nil {
				target, isDir = place.Path, info.IsDir()
			} else if !errors.Is(err, fs.ErrNotExist) {
				l.unread = append(l.unread, unread{dotted(child + "/"), err})
			}
		}
		if isDir && !slices.Contains(trail, target) {
			s.walk(l, child+"/", append(trail, target))
		} else if !isDir && isSLS {
			l.files = append(l.files, SLS{dotted(strings.TrimSuffix(stem, "/init")), child})
		}
	}
}

func dotted(name string) string { return strings.ReplaceAll(name, "/", ".") }
