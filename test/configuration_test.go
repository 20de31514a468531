package test

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// documented returns the code in the first column of a section's table, each with the second column.
func documented(t *testing.T, page, heading string) map[string]string {
	t.Helper()
	_, section, _ := strings.Cut(readFile(t, "../docs/"+page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, section, _ = strings.Cut(section, "|---|")
	rows := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|(.*?)\\|").FindAllStringSubmatch(section, -1) {
		for name := range strings.SplitSeq(row[1], "`, `") {
			rows[name] = strings.TrimSpace(row[2])
		}
	}
	return rows
}

func TestEveryKeyIsDocumentedWithItsDefault(t *testing.T) {
	t.Parallel()
	wantDocumented(t, "The master", master.LoadConfig, "pillar: {url: x}")
	wantDocumented(t, "The agent", agent.LoadConfig, "{seal_key_file: x, signing_key_file: x, standalone: true}")
}

func wantDocumented[C any](t *testing.T, heading string, load func(string, ...daemon.Setting) (C, error), least string) {
	rows := documented(t, "configuration.md", heading)
	maps.Copy(rows, documented(t, "configuration.md", "Both"))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(rows)), daemon.Keys[C]()); diff != "" {
		t.Fatalf("mend %q in docs/configuration.md (-there +in the code):\n%s", heading, diff)
	}

	file := testbed.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), least)
	loaded := func(settings ...daemon.Setting) string {
		config, err := load(file, settings...)
		if err != nil {
			t.Fatal(err)
		}
		text, err := yaml.Marshal(config)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	for key, cell := range rows {
		if value, exact := strings.CutPrefix(cell, "`"); exact {
			if diff := cmp.Diff(loaded(daemon.Setting{Key: key, Value: strings.TrimSuffix(value, "`")}), loaded()); diff != "" {
				t.Errorf("docs/configuration.md has the wrong default for %s:\n%s", key, diff)
			}
		}
	}
}
