package git_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func commitWithLinks(t *testing.T, links map[string]string) fs.FS {
	source := testbed.NewGitRepo(t)
	source.Commit(map[string]string{"a/b/c.sls": "deep", "a/x.sls": "x", "a.sls": "beside", "a-b": "", "größe.sls": "ü"})
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(source.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	source.Commit(nil)
	return must(open(t, git.Config{URL: source.Dir}).Fetch(t.Context())).Files
}

func TestFilesBehaveAsAFileSystem(t *testing.T) {
	files := commitWithLinks(t, map[string]string{"a/b/up.sls": "../../a.sls"})
	if err := fstest.TestFS(files, "a/b/c.sls", "a.sls", "a-b", "größe.sls", "a/b/up.sls"); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"absent", "a/absent", "a.sls/init.sls"} {
		if _, err := fs.Stat(files, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLinksAreFollowedOnlyInsideTheCommit(t *testing.T) {
	files := commitWithLinks(t, map[string]string{
		"folder": "a/b/", "through": "folder/../x.sls", "chain": "./through",
		"absolute": tempFile(t, "outside"), "a/above": "../../x", "loop": "loop", "dangling": "absent",
	})
	for name, want := range map[string]string{"folder/c.sls": "deep", "through": "x", "chain": "x"} {
		if got, err := fs.ReadFile(files, name); string(got) != want {
			t.Errorf("%s = %q, %v; want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]string{
		"absolute": "outside the repository", "a/above": "outside the repository", "loop": "too many levels", "dangling": "does not exist",
	} {
		_, err := fs.ReadFile(files, name)
		wantError(t, err, want)
	}
	if got := must(fs.ReadLink(files, "a/above")); got != "../../x" {
		t.Errorf("ReadLink = %q", got)
	}
}

func TestASubmoduleIsAnErrorOnlyWhereItIsUsed(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(top("1"))
	source.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",shared")
	source.Git("commit", "--message", "Add a submodule")
	files := must(open(t, git.Config{URL: source.Dir}).Fetch(t.Context())).Files
	if err := fs.WalkDir(files, ".", func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"shared", "shared/init.sls"} {
		_, err := fs.ReadFile(files, name)
		wantError(t, err, "submodules are not fetched")
	}
}

func TestAFolderWithOneNameTwiceIsRefused(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(map[string]string{"top.sls": "shown", "top.slt": "hidden"})
	tree := strings.Replace(source.Git("cat-file", "tree", "HEAD^{tree}"), "top.slt", "top.sls", 1)
	hash := source.Git("hash-object", "-w", "-t", "tree", "--literally", tempFile(t, tree))
	source.Git("update-ref", "HEAD", source.Git("commit-tree", "-m", "Twice", hash))
	commit, err := open(t, git.Config{URL: source.Dir}).Fetch(t.Context())
	if err == nil {
		_, err = fs.ReadFile(commit.Files, "top.sls")
	}
	wantError(t, err, "repeated file name")
}
