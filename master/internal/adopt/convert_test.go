package adopt

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

var update = flag.Bool("update", false, "rewrite what the cases want")

// readBack takes an SLS the way a user's commit goes.
func readBack(t testing.TB, sls []byte) states.Desired {
	t.Helper()
	files := fstest.MapFS{"top.sls": {Data: []byte("base: {'*': [imported]}")}, "imported.sls": {Data: sls}}
	rendered, err := pillar.NewTree(files, pillar.Options{}).Render(t.Context(), pillar.Cluster{Name: "main", Env: "dev"})
	if err != nil {
		t.Fatalf("%v\n%s", err, sls)
	}
	state, err := compile.Cluster(rendered.Root)
	if err != nil || len(state.Warnings) > 0 {
		t.Fatalf("%v %+v\n%s", err, state, sls)
	}
	return state.Desired
}

func TestOtherToolsFilesConvert(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := &archive.Files[len(archive.Files)-1]
			got := convert(t, path, archive.Files[:len(archive.Files)-1])
			if *update {
				want.Data = got
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(want.Data), string(got)); diff != "" || strings.Contains(string(got), "canary") {
				t.Errorf("%s\n%s", diff, got)
			}
		})
	}
}

func convert(t *testing.T, path string, inputs []txtar.File) []byte {
	var files []File
	for _, input := range inputs {
		files = append(files, File(input))
	}
	sls, err := FromOperator(files)
	if strings.Contains(path, "formula") {
		sls, err = FromFormula(files[0])
	}
	if err != nil {
		return []byte(err.Error() + "\n")
	}
	if len(readBack(t, sls).Roles) == 0 {
		t.Error("the result declares no role")
	}
	return sls
}
