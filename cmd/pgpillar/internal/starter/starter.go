// Package starter writes a first pillar repository.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/pgpillar/pgpillar/pillar/git"
)

//go:embed all:files
var embedded embed.FS

// Write puts the files into dir and makes it a git repository. It overwrites nothing and commits nothing.
func Write(dir string) error {
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return err
	}
	if err := git.CheckFormat(dir); err != nil {
		return fmt.Errorf("nothing was written to %s: %w", dir, err)
	}
	if err := checkFree(dir, files); err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	if err := writeEditorFiles(dir); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, gogit.GitDirName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err = gogit.PlainInitWithOptions(dir, &gogit.PlainInitOptions{InitOptions: gogit.InitOptions{DefaultBranch: plumbing.Main}})
	return err
}

// checkFree makes sure that dir has none of the files. It may have their folders.
func checkFree(dir string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		if found, err := os.Stat(path); err == nil && found.IsDir() && entry.IsDir() {
			return nil
		}
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, so nothing was written; choose another folder", path)
		}
		return nil
	})
}

// Commit commits all that is in dir.
func Commit(dir string) error {
	repository, err := gogit.PlainOpen(dir)
	if err != nil {
		return err
	}
	tree, err := repository.Worktree()
	if err != nil {
		return err
	}
	if err := tree.AddWithOptions(&gogit.AddOptions{All: true}); err != nil {
		return err
	}
	author := &object.Signature{Name: "pgpillar", Email: "pgpillar@localhost", When: time.Now()}
	_, err = tree.Commit("Start the pillar", &gogit.CommitOptions{Author: author})
	return err
}
