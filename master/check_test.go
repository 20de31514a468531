package master_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pgpillar/pgpillar/master"
)

// Each file in testdata/warnings is a pillar. Its first line is the target to check, if it starts
// with "target: ", and its last file holds the start of each warning that the first cluster gets.
// The check must pass, unless the comment says "The check fails".
func TestCheckWarnsOfWhatHasNoEffect(t *testing.T) {
	paths, _ := filepath.Glob("testdata/warnings/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			last := len(archive.Files) - 1
			want := strings.FieldsFunc(string(archive.Files[last].Data), func(r rune) bool { return r == '\n' })
			archive.Files = archive.Files[:last]
			got := warningsOf(t, archive)
			if len(got) != len(want) {
				t.Fatalf("want %d warnings, got:\n%s", len(want), strings.Join(got, "\n"))
			}
			for i := range got {
				if !strings.HasPrefix(got[i], want[i]) {
					t.Errorf("got  %s\nwant %s", got[i], want[i])
				}
			}
		})
	}
}

func warningsOf(t *testing.T, archive *txtar.Archive) []string {
	dir := t.TempDir()
	if err := txtar.Write(archive, dir); err != nil {
		t.Fatal(err)
	}
	target := ""
	if rest, found := strings.CutPrefix(string(archive.Comment), "target: "); found {
		target, _, _ = strings.Cut(rest, "\n")
	}
	outcomes, err := master.Direct{Dir: dir}.Check(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	if failed := outcomes[0].Failed(); failed != strings.Contains(string(archive.Comment), "The check fails") {
		t.Errorf("errors: %q", outcomes[0].Errors)
	}
	return outcomes[0].Warnings
}
