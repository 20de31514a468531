package roots

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// File is a regular file of the tree, within the roots or not.
type File struct {
	Path string
	// Name is the path below the innermost root that holds the file, or empty if none does.
	Name string
}

// All lists the files that are not hidden and not in a folder that skip names. It follows no link,
// since what a link leads to is listed under its own path. It skips what it cannot read.
func (s *Set) All(skip func(folder string) bool) []File {
	var files []File
	var tops []string
	for _, folder := range s.folders {
		if top, _, err := s.resolve(folder); err == nil {
			tops = append(tops, top.Path)
		}
	}
	seen := 0
	_ = fs.WalkDir(s.files, ".", func(name string, entry fs.DirEntry, err error) error { // This returns no error.
		if err != nil || name == "." {
			return nil //nolint:nilerr // The other folders are still worth a look.
		}
		hidden := strings.HasPrefix(path.Base(name), ".")
		switch seen++; {
		case seen > maxListed:
			return fs.SkipAll
		case entry.IsDir() && (hidden || skip(name)) && !leadsTo(name, tops):
			return fs.SkipDir
		case entry.Type().IsRegular() && !hidden:
			files = append(files, File{name, nameBelow(tops, name)})
		}
		return nil
	})
	return files
}

// leadsTo tells whether folder is one of tops, or holds one.
func leadsTo(folder string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return strings.HasPrefix(top+"/", folder+"/") })
}

func nameBelow(tops []string, file string) (name string) {
	for _, top := range tops {
		below, found := strings.CutPrefix(file, top+"/")
		if (found || top == ".") && (name == "" || len(below) < len(name)) {
			name = below
		}
	}
	return name
}
