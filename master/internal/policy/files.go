package policy

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/textfile"
)

const (
	folder     = "policy"
	configFile = folder + "/policy.yaml"

	maxFiles = 1000
	maxBytes = 4 << 20
)

// Files holds the text of a repository's policies and of policy.yaml, by path.
type Files map[string]string

// Read finds the files. It neither parses nor runs them.
func Read(repository fs.FS) (Files, error) {
	if _, err := fs.Lstat(repository, folder); errors.Is(err, fs.ErrNotExist) {
		return Files{}, nil
	}
	files, left := Files{}, int64(maxBytes)
	return files, fs.WalkDir(repository, folder, func(name string, entry fs.DirEntry, err error) error {
		at, lower := pillar.Position{File: name}, strings.ToLower(name)
		switch {
		case err != nil:
			return at.Errorf("cannot read it: %v", err)
		case entry.IsDir():
			return nil
		case name != configFile && (lower == configFile || lower == folder+"/policy.yml"):
			return at.Errorf("this file is not read; rename it to %s", configFile)
		case name != configFile && path.Ext(lower) != ".rego":
			if target, err := fs.Stat(repository, name); err == nil && target.IsDir() {
				return at.Errorf("a link to a folder is not searched for policies; link to each file")
			}
			return nil
		}
		if files[name], err = readText(repository, name, left+1); err != nil {
			return at.Errorf("cannot read the file: %v", err)
		}
		if left -= int64(len(files[name])); left < 0 || len(files) > maxFiles {
			return at.Errorf("with this file the policies pass the limit of %d files or %d MiB", maxFiles, maxBytes>>20)
		}
		return nil
	})
}

func readText(repository fs.FS, name string, limit int64) (string, error) {
	file, err := repository.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), limit))
	return string(data), err
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.rego") }
