package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/pillar"
)

// rekeyedFile is a file whose blocks were encrypted anew. Its name is relative, with slashes.
type rekeyedFile struct{ name, before, after string }

// Rekey encrypts every PGP block in the files below dir to the given keys alone, and leaves all other
// bytes as they are. It changes every file or none, and returns the changed ones, relative to dir.
func (s *Resolver) Rekey(dir string, to *PublicKeys) (changed []string, err error) {
	files, err := s.rekeyTree(os.DirFS(dir), to)
	if err != nil {
		return nil, err
	}
	if err := replaceRekeyed(dir, files); err != nil {
		return nil, err
	}
	for _, file := range files {
		changed = append(changed, file.name)
	}
	slices.Sort(changed)
	return changed, nil
}

func (s *Resolver) rekeyTree(tree fs.FS, to *PublicKeys) ([]rekeyedFile, error) {
	var files []rekeyedFile
	var faults []error
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		prose := slices.Contains([]string{".md", ".rst", ".adoc"}, strings.ToLower(path.Ext(name)))
		after, found := s.keyring.Rekey(string(content), prose, to.keys)
		for _, fault := range found {
			faults = append(faults, pillar.Position{File: name, Line: fault.Line}.Errorf("%v", fault.Err))
		}
		if after != string(content) {
			files = append(files, rekeyedFile{name, string(content), after})
		}
		return nil
	})
	return files, errors.Join(append(faults, err)...)
}

// replaceRekeyed replaces each file atomically, and on a failure puts back those that it has replaced.
func replaceRekeyed(dir string, files []rekeyedFile) error {
	write := func(name, content string) error {
		file := filepath.Join(dir, filepath.FromSlash(name))
		return renameio.WriteFile(file, []byte(content), 0o600, renameio.WithExistingPermissions(), renameio.WithTempDir(filepath.Dir(file)))
	}
	for i, file := range files {
		err := write(file.name, file.after)
		if err == nil {
			continue
		}
		for _, done := range files[:i] {
			if undoErr := write(done.name, done.before); undoErr != nil {
				err = errors.Join(err, fmt.Errorf("%s stays encrypted to the new key: %w", done.name, undoErr))
			}
		}
		return fmt.Errorf("replacing %s: %w", file.name, err)
	}
	return nil
}
