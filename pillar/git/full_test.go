package git_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestCacheRecoversWhereverTheDiskRanOut(t *testing.T) {
	source, disk := testbed.NewGitRepo(t), testbed.MountDisk(t, 1<<20)
	repo := must(git.Open(git.Config{URL: source.Dir}, disk.Dir))
	for pages := range int64(5) {
		text := fmt.Sprint(pages)
		id := source.Commit(top(text))
		disk.Leave(pages << 12)
		if _, err := repo.Fetch(t.Context()); pages == 0 {
			wantError(t, err, "the disk is full: writing to "+disk.Dir+":")
		}
		if left := must(filepath.Glob(disk.Dir + "/objects/pack/tmp*")); len(left) > 0 {
			t.Errorf("with %d pages free, a fetch left %v", pages, left)
		}
		disk.Free()
		wantHead(t, repo, id, text)
		offline := must(git.Open(git.Config{URL: filepath.Join(disk.Dir, "nowhere")}, disk.Dir))
		wantTop(t, must(offline.Resolve(t.Context(), id)), text)
	}
}
