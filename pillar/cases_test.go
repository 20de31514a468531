package pillar_test

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pgpillar/pgpillar/pillar"
)

// Each case is a tree, with the data that web01.prod gets (expected.json) or
// what the error says (expect). test/cases has those that run another command.
func TestCases(t *testing.T) {
	paths, err := filepath.Glob("testdata/cases/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files := filesOf(archive)
		if expect := files["expect"]; expect == nil || !strings.Contains(string(expect.Data), "run:") {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) { runCase(t, files) })
		}
	}
}

func runCase(t *testing.T, files fstest.MapFS) {
	fleet := parse(t, string(files["fleet.yaml"].Data))
	options := pillar.Options{Nodegroups: map[string]string{}}
	for _, entry := range cmp.Or(fleet.Get("nodegroups"), &pillar.Node{}).Entries {
		options.Nodegroups[entry.Key] = entry.Value.Text
	}
	described := fleet.Get("clusters").Get("web01.prod")
	cluster := pillar.Cluster{Name: "web01.prod", Env: described.Get("env").Text, Grains: described.Get("grains")}
	rendered, err := pillar.NewTree(files, options).Render(t.Context(), cluster)

	if expect := files["expect"]; expect != nil {
		if err == nil {
			t.Fatalf("rendered %s", toJSON(t, rendered.Root))
		}
		for line := range strings.SplitSeq(string(expect.Data), "\n") {
			if pattern, ok := strings.CutPrefix(line, "says: "); ok && !regexp.MustCompile(pattern).MatchString(err.Error()) {
				t.Errorf("%q does not say %s", err, pattern)
			}
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	var got, want any
	if err := json.Unmarshal([]byte(toJSON(t, rendered.Root.Masked())), &got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(files["expected.json"].Data, &want); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func filesOf(archive *txtar.Archive) fstest.MapFS {
	files := fstest.MapFS{}
	for _, file := range archive.Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	return files
}

func parse(t testing.TB, text string) *pillar.Node {
	t.Helper()
	node, err := pillar.ParseYAML("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func toJSON(t testing.TB, node *pillar.Node) string {
	t.Helper()
	data, err := node.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
