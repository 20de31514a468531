// Package recipes_test follows docs/recipes.md. It takes each example from the
// page, applies it with the built binary, and logs in to do the recipe's job.
package recipes_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

func TestMain(m *testing.M) { cli.Main(m) }

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// recipe is one section of the page.
type recipe struct {
	t             *testing.T
	heading, text string
	unused        []string
}

// readRecipe fails the test at its end unless it has taken every example of the section.
func readRecipe(t *testing.T, heading string) *recipe {
	t.Helper()
	r := borrowRecipe(t, heading)
	t.Cleanup(func() {
		if len(r.unused) > 0 && !t.Failed() && !t.Skipped() {
			t.Errorf("%q has examples that no test runs:\n%s", heading, strings.Join(r.unused, "\n"))
		}
	})
	return r
}

// borrowRecipe is for a test that builds on another test's section.
func borrowRecipe(t *testing.T, heading string) *recipe {
	t.Helper()
	page, err := os.ReadFile("../../docs/recipes.md")
	must(t, err)
	for section := range strings.SplitSeq(strings.TrimPrefix(string(page), "# "), "\n## ") {
		if text, found := strings.CutPrefix(section, heading+"\n"); found {
			return &recipe{t, heading, text, codeBlock.FindAllString(text, -1)}
		}
	}
	t.Fatalf("the page has no section %q", heading)
	return nil
}

// next takes the section's next example, which must be in language.
func (r *recipe) next(language string) string {
	r.t.Helper()
	if len(r.unused) == 0 {
		r.t.Fatalf("%q has no more examples; want one in %s", r.heading, language)
	}
	block := codeBlock.FindStringSubmatch(r.unused[0])
	if block[1] != language {
		r.t.Fatalf("%q: want an example in %s, and the next is:\n%s", r.heading, language, block[0])
	}
	r.unused = r.unused[1:]
	return block[2]
}

// file is a file of the pillar.
type file struct{ name, text string }

// nextFile takes a YAML example, whose first line is a comment with the file's name.
func (r *recipe) nextFile() file {
	r.t.Helper()
	text := r.next("yaml")
	first, _, _ := strings.Cut(text, "\n")
	name, found := strings.CutPrefix(first, "# ")
	if !found {
		r.t.Fatalf("%q: the example does not name its file:\n%s", r.heading, text)
	}
	return file{name, text}
}

// without returns f less a part that it must have.
func (f file) without(t *testing.T, part string) file {
	t.Helper()
	if !strings.Contains(f.text, part) {
		t.Fatalf("%s lacks %q", f.name, part)
	}
	return file{f.name, strings.Replace(f.text, part, "", 1)}
}

// before returns f up to a part that it must have.
func (f file) before(t *testing.T, part string) file {
	t.Helper()
	text, _, found := strings.Cut(f.text, part)
	if !found {
		t.Fatalf("%s lacks %q", f.name, part)
	}
	return file{f.name, text}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
