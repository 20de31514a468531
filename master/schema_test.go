package master

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pgpillar/pgpillar/master/internal/schematest"
)

// filesBelow returns the files of a folder, and those in its archives, by path.
// It leaves out a case that expects an error, whose pillar may be wrong on purpose.
func filesBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(name)
		files[name] = string(text)
		if path.Ext(name) == ".txtar" && !strings.Contains(string(text), "\nexit: 1\n") {
			for _, file := range txtar.Parse(text).Files {
				files[path.Join(name, file.Name)] = string(file.Data)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheProjectsOwnFilesMeetTheSchemas(t *testing.T) {
	validators := map[string]func(string) error{}
	for name, glob := range map[string]string{"pillar": "*.sls", "fleet": "fleet.yaml", "policy": "policy.yaml"} {
		validators[glob] = schematest.Validator(schemas()[name]())
	}
	for _, dir := range []string{"../cmd/pgpillar/internal/starter/files", "../docs/example", "../test/cases/testdata"} {
		checked := 0
		for name, text := range filesBelow(t, dir) {
			for glob, validate := range validators {
				// A file with Jinja's statements is not YAML.
				if match, _ := path.Match(glob, path.Base(name)); !match || strings.Contains(text, "{%") {
					continue
				}
				checked++
				if err := validate(text); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
		if checked == 0 {
			t.Errorf("%s has no file to check", dir)
		}
	}
}
