package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// CheckFormat refuses a repository on disk that go-git would misread. A folder that holds no repository passes.
func CheckFormat(path string) error {
	dir, err := gitDir(path)
	if err != nil {
		return nil // There is no format to refuse.
	}
	// go-git rejects some settings that git accepts. It keeps those before the fault, and git writes the extensions first.
	settings := config.New()
	if file, err := os.Open(filepath.Join(pointedAt(dir, "commondir", ""), "config")); err == nil {
		defer file.Close()
		_ = config.NewDecoder(file).Decode(settings)
	}
	extensions := settings.Section("extensions")
	if refs := cmp.Or(extensions.Option("refstorage"), "files"); refs != "files" {
		err = fmt.Errorf(`its extensions.refstorage is %q, and only "files" is supported`, refs)
	}
	return cmp.Or(checkObjectFormat(extensions.Option("objectformat")), err)
}

// checkObjectFormat takes git's name for the hash function of a repository. It is empty for the default.
func checkObjectFormat(name string) error {
	const advice = "and only SHA-1 is supported; keep the pillar in a repository made with `git init --object-format=sha1`"
	switch name {
	case "", "sha1":
		return nil
	case "sha256":
		return fmt.Errorf(`it is a SHA-256 repository (its objectformat is "sha256"), %s`, advice)
	}
	return fmt.Errorf("its objectformat is %q, %s", name, advice)
}
