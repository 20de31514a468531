package git_test

import (
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestRefusesASHA256Repository(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Git("init", "--quiet", "--object-format=sha256", "--initial-branch=main", "inner")
	dir := source.Dir
	source.Dir = filepath.Join(dir, "inner")
	id := source.Commit(top("1"))
	source.Git("clone", "--quiet", "--bare", ".", dir+"/bare")
	source.Git("worktree", "add", "--quiet", "-b", "side", dir+"/linked")
	// go-git rejects this setting, which must not hide the format.
	source.Git("config", "remote.origin.fetch", "^refs/heads/private")
	for name, config := range map[string]git.Config{
		"folder": {URL: source.Dir}, "file URL": {URL: "file://" + source.Dir}, "bare": {URL: dir + "/bare"}, "linked": {URL: dir + "/linked"},
		"https": serveHTTPS(t, source.Dir), "ssh": serveSSH(t, source.Dir),
	} {
		t.Run(name, func(t *testing.T) {
			const want = "it is a SHA-256 repository"
			cache := t.TempDir()
			repo := must(git.Open(config, cache))
			_, err := repo.Fetch(t.Context())
			wantError(t, err, want)
			for _, rev := range []string{"HEAD", "main", id, id[:40], id[:8]} {
				_, err = repo.Resolve(t.Context(), rev)
				wantError(t, err, want)
			}
			if files, size := listing(cache); size > 0 {
				t.Errorf("the cache holds %v", files)
			}
		})
	}
}
