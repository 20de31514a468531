package git_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

type tree = map[string]string

const users = "users:\n  a:\n    limit: 1\n  b:\n    limit: 1\n  c:\n    limit: 1\n  d:\n    limit: 1\n"

// limited is users, with another limit for some.
func limited(limit int, names ...string) tree {
	text := users
	for _, name := range names {
		text = strings.Replace(text, name+":\n    limit: 1", fmt.Sprintf("%s:\n    limit: %d", name, limit), 1)
	}
	return tree{"team/users.sls": text}
}

func wantMerged(t *testing.T, source *testbed.GitRepo, wantClean bool, wantSide ...string) {
	t.Helper()
	repo := open(t, git.Config{URL: source.Dir})
	side, clean, err := repo.Merged(must(repo.Fetch(t.Context())))
	var ids []string
	for _, commit := range side {
		ids = append(ids, commit.ID)
	}
	if err != nil || clean != wantClean || !slices.Equal(ids, wantSide) {
		t.Errorf("Merged = %v, %v, %v; want %v, %v", ids, clean, err, wantSide, wantClean)
	}
}

func TestAMergeIsCleanOnlyIfItAddsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		ours, theirs, byHand tree
		option               string
		clean                bool
	}{
		"different files":             {ours: top("2"), theirs: limited(2, "a"), clean: true},
		"different parts of one file": {ours: limited(2, "a"), theirs: limited(2, "d"), clean: true},
		"one change on both sides":    {ours: limited(2, "a"), theirs: limited(2, "a", "d"), clean: true},
		"one new folder":              {ours: tree{"new/a": "a"}, theirs: tree{"new/b": "b"}, clean: true},
		"a file slipped in":           {ours: top("2"), theirs: limited(2, "a"), byHand: tree{"team/more.sls": "x"}},
		"a line slipped in":           {ours: limited(2, "a"), theirs: limited(2, "d"), byHand: limited(2, "a", "b", "d")},
		"the branch's change undone":  {ours: limited(2, "a"), theirs: limited(2, "d"), byHand: limited(2, "d")},
		"the side's change dropped":   {ours: top("2"), theirs: limited(2, "a"), option: "--strategy=ours"},
		"a conflict resolved":         {ours: limited(2, "a"), theirs: limited(3, "a"), option: "--strategy-option=theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			source := testbed.NewGitRepo(t)
			source.Commit(tree{"top.sls": "1", "team/users.sls": users})
			source.Git("switch", "--create", "side")
			first, second := source.Commit(nil), source.Commit(test.theirs)
			source.Git("switch", "main")
			source.Commit(test.ours)
			source.Git(strings.Fields("merge --no-commit " + test.option + " side")...)
			source.Commit(test.byHand)
			wantMerged(t, source, test.clean, second, first)
		})
	}
}

func TestAMergeThatTurnsAFileIntoALinkIsNotClean(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(top("elsewhere"))
	source.Git("switch", "--create", "side")
	side := source.Commit(limited(1))
	source.Git("switch", "main")
	source.Git("merge", "--no-ff", "--no-commit", "side")
	source.Git("rm", "top.sls")
	if err := os.Symlink("elsewhere", filepath.Join(source.Dir, "top.sls")); err != nil {
		t.Fatal(err)
	}
	source.Commit(nil)
	wantMerged(t, source, false, side)
}

func TestTheSideLeavesOutWhatItTookFromTheBranch(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(limited(1))
	wantMerged(t, source, true)
	source.Git("switch", "--create", "side")
	own := source.Commit(limited(2, "d"))
	source.Git("switch", "main")
	source.Commit(limited(2, "a"))
	source.Git("switch", "side")
	source.Git("merge", "main")
	update := source.Git("rev-parse", "HEAD")
	source.Git("switch", "main")
	before := source.Commit(limited(3, "a"))
	source.Git("merge", "side")
	wantMerged(t, source, true, update, own)

	if got := must(open(t, git.Config{URL: source.Dir}).Fetch(t.Context())).Parents; !slices.Equal(got, []string{before, update}) {
		t.Errorf("Parents = %v", got)
	}
	shallow := filepath.Join(t.TempDir(), "shallow")
	source.Git("clone", "--depth", "1", "file://"+source.Dir, shallow)
	repo := open(t, git.Config{URL: shallow})
	head := must(repo.Fetch(t.Context()))
	if side, clean, err := repo.Merged(head); head.Parents != nil || side != nil || clean || err != nil {
		t.Errorf("in a shallow clone, Parents = %v and Merged = %v, %v, %v", head.Parents, side, clean, err)
	}
}

func TestAMergeOfThreeIsNotClean(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(top("1"))
	var sides []string
	for _, name := range []string{"a", "b"} {
		source.Git("switch", "--create", name, "main")
		sides = append(sides, source.Commit(tree{name: name}))
	}
	source.Git("switch", "main")
	source.Git("merge", "--no-ff", "a", "b")
	wantMerged(t, source, false, sides...)
}

func TestAMergeOfTooManyCommitsIsAnError(t *testing.T) {
	source := testbed.NewGitRepo(t)
	base := source.Commit(top("1"))
	const commit = "commit refs/heads/side\ncommitter Test <test@example.com> 0 +0000\ndata 0\n"
	source.GitWithInput(commit+"from "+base+"\n"+strings.Repeat(commit, 1000), "fast-import", "--quiet")
	source.Git("merge", "--no-ff", "side")
	repo := open(t, git.Config{URL: source.Dir})
	_, _, err := repo.Merged(must(repo.Fetch(t.Context())))
	wantError(t, err, "more than 1000 commits")
}

func TestBranchIsTheConfiguredOneOrWhatHeadNamed(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		source.Commit(top("1"))
		source.Git("switch", "--create", "release/next")
		repo := open(t, config)
		must(repo.Fetch(t.Context()))
		config.Branch = "refs/heads/main"
		if byHead, configured := repo.Branch(), open(t, config).Branch(); byHead != "release/next" || configured != "main" {
			t.Errorf("Branch = %q by HEAD and %q as configured", byHead, configured)
		}
	})
}

func TestARebaseCombinesTheHeadWithItsNewBase(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(limited(1))
	source.Git("switch", "--create", "side")
	head := source.Commit(limited(2, "d"))
	source.Git("switch", "main")
	onto := source.Commit(limited(2, "a"))
	rebased, more := source.Commit(limited(2, "a", "d")), source.Commit(limited(2, "a", "b", "d"))
	repo := open(t, git.Config{URL: source.Dir})
	must(repo.Resolve(t.Context(), "side"))
	must(repo.Fetch(t.Context()))
	for result, want := range map[string]bool{rebased: true, more: false, onto: false, head: false} {
		if got, err := repo.Combines(result, onto, head); got != want || err != nil {
			t.Errorf("Combines(%.8s) = %v, %v; want %v", result, got, err, want)
		}
	}
}
