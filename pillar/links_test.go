package pillar_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
)

// linked puts a tree on disk, beside a file outside.sls, and adds links to it.
func linked(t *testing.T, archive string, links map[string]string) fs.FS {
	t.Helper()
	parent := t.TempDir()
	dir := filepath.Join(parent, "tree")
	if err := os.CopyFS(dir, tree(archive)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(parent, "outside.sls"), []byte("v: "+canary), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, target := range links {
		if err := os.Symlink(os.Expand(target, func(string) string { return parent }), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	return root.FS()
}

func TestLinksInsideTheTreeAreFollowed(t *testing.T) {
	files := linked(t, "-- top.sls --\nbase: {'*': ['p.*']}\n-- p/a.sls --\na: 1\n-- lib/b.sls --\nb: 1\n-- c.txt --\nc: 1", map[string]string{
		"p/lib": "../lib", "p/z.sls": "lib/../c.txt", "p/loop": ".", "lib/up": "../p", "p/dangling": "gone", "unrelated": "..",
	})
	root := mustRender(t, files, pillar.Options{}).Root
	if got := toJSON(t, root); got != `{"a":1,"b":1,"c":1}` {
		t.Error(got)
	}
	if got := root.Get("b").Position.File; got != "lib/b.sls" {
		t.Errorf("b is from %s, want the real file", got)
	}
}

func TestLinksDoNotLeaveTheTree(t *testing.T) {
	for _, c := range []struct{ name, use, link, target, says string }{
		{"relative", "include: [x]", "x.sls", "../outside.sls", `"x.sls" leads outside`},
		{"absolute", "include: [x]", "x.sls", "$PARENT/outside.sls", `"x.sls" leads outside`},
		{"folder", "include: [x.outside]", "x", "..", `"x" leads outside`},
		{"wildcard", "include: ['x.*']", "x", "..", `"x" leads outside`},
		{"import", "{% import_text 'x' as x %}", "x", "../outside.sls", `"x" leads outside`},
		{"loop", "include: [x]", "x.sls", "x.sls", "loop"},
		{"dangling", "include: [x]", "x.sls", "gone.sls", "a link must lead to a file"},
		{"git by link", "include: [x]", "x.sls", ".git/config", ".git"},
		{"git by name", "{% import_text '.git/config' as x %}", "x", "y", ".git"},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := linked(t, topApp+"-- .git/config --\nv: "+canary+"\n-- app.sls --\n"+c.use, map[string]string{c.link: c.target})
			_, err := render(t, files, pillar.Options{})
			wantError(t, err, "app.sls:1", c.says)
		})
	}
}
