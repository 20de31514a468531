package git_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// must ends the test binary on an error, which no test expects where it is used.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func open(t testing.TB, config git.Config) *git.Repository {
	t.Helper()
	return must(git.Open(config, t.TempDir()))
}

func fetchError(t *testing.T, config git.Config) error {
	t.Helper()
	repo, err := git.Open(config, t.TempDir())
	if err == nil {
		_, err = repo.Fetch(t.Context())
	}
	return err
}

func wantHead(t *testing.T, repo *git.Repository, id, top string) git.Commit {
	t.Helper()
	commit, err := repo.Fetch(t.Context())
	if err != nil || commit.ID != id {
		t.Fatalf("Fetch = %s, %v; want %s", commit.ID, err, id)
	}
	wantTop(t, commit, top)
	return commit
}

func wantTop(t *testing.T, commit git.Commit, want string) {
	t.Helper()
	if got, err := fs.ReadFile(commit.Files, "top.sls"); err != nil || string(got) != want {
		t.Errorf("top.sls = %q, %v; want %q", got, err, want)
	}
}

func top(text string) map[string]string { return map[string]string{"top.sls": text} }

// eachTransport runs test on a new repository, reached in each of the three ways.
func eachTransport(t *testing.T, test func(t *testing.T, source *testbed.GitRepo, config git.Config)) {
	for name, serve := range map[string]func(*testing.T, string) git.Config{
		"local": func(_ *testing.T, dir string) git.Config { return git.Config{URL: dir} },
		"https": serveHTTPS,
		"ssh":   serveSSH,
	} {
		t.Run(name, func(t *testing.T) {
			source := testbed.NewGitRepo(t)
			test(t, source, serve(t, source.Dir))
		})
	}
}

func TestFollowsABranchThroughAForcePush(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		cache := t.TempDir()
		repo := must(git.Open(config, cache))
		first := source.Commit(top("1"))
		wantHead(t, repo, first, "1")
		source.Commit(top("skipped"))
		second := source.Commit(top("2"))
		dropped := wantHead(t, repo, second, "2")

		source.Git("reset", "--hard", first)
		wantHead(t, repo, first, "1")
		rewritten := source.Commit(top("3"))
		source.Git("reflog", "expire", "--expire=now", "--all")
		source.Git("gc", "--quiet", "--prune=now")
		wantHead(t, repo, rewritten, "3")
		wantTop(t, dropped, "2")

		offline := must(git.Open(git.Config{URL: filepath.Join(cache, "nowhere")}, cache))
		wantTop(t, must(offline.Resolve(t.Context(), second)), "2")
		for pair, want := range map[[2]string]bool{
			{second, first}: true, {second, second}: true, {rewritten, first}: true, {rewritten, second}: false,
			{first, second}: false, {second, strings.Repeat("a", 40)}: false, {second, ""}: false,
		} {
			if got, err := offline.Descends(pair[0], pair[1]); got != want || err != nil {
				t.Errorf("Descends%v = %v, %v; want %v", pair, got, err, want)
			}
		}
		_, err := offline.Descends(strings.Repeat("a", 40), first)
		wantError(t, err, "has not been fetched")
	})
}

func TestCacheGrowsOnlyByWhatIsNew(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		var noise strings.Builder
		for i := range 20000 {
			fmt.Fprintf(&noise, "%x", uint32(i*i)*2654435761)
		}
		first := source.Commit(map[string]string{"top.sls": "1", "large": noise.String()})
		cache := t.TempDir()
		repo := must(git.Open(config, cache))
		wantHead(t, repo, first, "1")
		before, size := listing(cache)
		wantHead(t, repo, first, "1")
		if after, _ := listing(cache); !cmp.Equal(before, after) {
			t.Errorf("a poll changed the cache: %s", cmp.Diff(before, after))
		}
		wantHead(t, must(git.Open(config, cache)), source.Commit(top("2")), "2")
		if _, grown := listing(cache); grown-size > 4000 {
			t.Errorf("a small commit after a restart added %d bytes to %d", grown-size, size)
		}
	})
}

func TestCacheMergesItsPacksAndKeepsOldCommits(t *testing.T) {
	source, cache := testbed.NewGitRepo(t), t.TempDir()
	repo := must(git.Open(git.Config{URL: source.Dir}, cache))
	var commits []git.Commit
	for i := range 70 {
		commits = append(commits, wantHead(t, repo, source.Commit(top(fmt.Sprint(i))), fmt.Sprint(i)))
	}
	if packs := must(filepath.Glob(cache + "/objects/pack/*.pack")); len(packs) > 10 {
		t.Errorf("%d packs", len(packs))
	}
	offline := must(git.Open(git.Config{URL: filepath.Join(cache, "nowhere")}, cache))
	for i, commit := range commits {
		wantTop(t, commit, fmt.Sprint(i))
		wantTop(t, must(offline.Resolve(t.Context(), commit.ID)), fmt.Sprint(i))
	}
}

func TestCacheCutShortByAPowerFailureIsFetchedAgain(t *testing.T) {
	source := testbed.NewGitRepo(t)
	id, config := source.Commit(top("1")), git.Config{URL: source.Dir}
	for _, pattern := range []string{"/objects/pack/*.pack", "/objects/pack/*.idx", "/refs/heads/*"} {
		cache := t.TempDir()
		wantHead(t, must(git.Open(config, cache)), id, "1")
		file := must(filepath.Glob(cache + pattern))[0]
		content := must(os.ReadFile(file))
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		testbed.WriteFile(t, file, string(content[:len(content)/2]))
		wantHead(t, must(git.Open(config, cache)), id, "1")
	}
}

func TestReadsFilesThatGitPackedAsDeltas(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		repo, versions, text := open(t, config), map[string]string{}, ""
		for i := range 6 {
			text += strings.Repeat(fmt.Sprintf("line %d\n", i), 200)
			id := source.Commit(top(text))
			versions[id] = text
			// The second fetch meets deltas whose base came with the first.
			if i%3 == 2 {
				source.Git("gc", "--quiet", "--aggressive")
				wantHead(t, repo, id, text)
			}
		}
		for id, text := range versions {
			wantTop(t, must(repo.Resolve(t.Context(), id)), text)
		}
	})
}

func listing(dir string) (times map[string]time.Time, size int64) {
	times = map[string]time.Time{}
	_ = filepath.Walk(dir, func(name string, info fs.FileInfo, _ error) error {
		times[name] = info.ModTime()
		if !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return times, size
}

func TestResolvesEachKindOfRevision(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		first := source.Commit(top("1"))
		source.Git("tag", "--annotate", "--message", "v1", "v1")
		source.Git("tag", "both")
		source.Git("branch", "both")
		source.Git("checkout", "--quiet", "--detach")
		early, proposed := source.Commit(top("early")), source.Commit(top("proposed"))
		source.Git("update-ref", "refs/pull/7/head", proposed)
		source.Git("checkout", "--quiet", "-b", "topic/x", "main")
		topic := source.Commit(top("topic"))
		source.Git("checkout", "--quiet", "main")

		for rev, want := range map[string]string{
			"HEAD": first, "main": first, "v1": first, "refs/tags/both": first, "topic/x": topic, topic: topic,
			strings.ToUpper(topic[:7]): topic, "refs/pull/7/head": proposed, early: early, early[:8]: early,
		} {
			if got, err := open(t, config).Resolve(t.Context(), rev); err != nil || got.ID != want {
				t.Errorf("Resolve(%q) = %s, %v; want %s", rev, got.ID, err, want)
			}
		}
		repo := open(t, config)
		for _, refused := range [][2]string{
			{"both", "both a branch and a tag"},
			{"absent", "no branch, tag or reference"},
			{"topic", "no branch, tag or reference"},
			{"main/x", "no branch, tag or reference"},
			{"abcdef012", "no commit abcdef012"},
			{"refs/../config", "is not a commit hash"},
			{"main~1", "is not a commit hash"},
			{"", "is not a commit hash"},
			{source.Git("rev-parse", "main:top.sls"), "not a commit"},
		} {
			_, err := repo.Resolve(t.Context(), refused[0])
			wantError(t, err, refused[1])
		}
		wantHead(t, repo, first, "1")
	})
}

func TestSaysWhyThereIsNothingToFollow(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		wantError(t, fetchError(t, config), "no commits yet")
		id := source.Commit(top("1"))
		source.Git("symbolic-ref", "HEAD", "refs/heads/unborn")
		wantError(t, fetchError(t, config), "set branch")
		config.Branch = "release"
		wantError(t, fetchError(t, config), `no branch "release"`)
		config.Branch = "main"
		wantHead(t, open(t, config), id, "1")
		config.URL += "-typo"
		if err := fetchError(t, config); err == nil || !strings.Contains(err.Error(), config.URL) {
			t.Errorf("a wrong path gave %v", err)
		}
	})
}

func TestFetchesAndReadsConcurrently(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		repo := open(t, config)
		old := wantHead(t, repo, source.Commit(top("1")), "1")
		next := source.Commit(top("2"))
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { wantTop(t, must(repo.Fetch(t.Context())), "2") })
			group.Go(func() { wantTop(t, must(repo.Resolve(t.Context(), next[:10])), "2") })
			group.Go(func() { wantTop(t, old, "1") })
		}
		group.Wait()
	})
}

func TestAFetchThatAnotherOvertakesSucceeds(t *testing.T) {
	eachTransport(t, func(t *testing.T, source *testbed.GitRepo, config git.Config) {
		cache := t.TempDir()
		repo := must(git.Open(config, cache))
		first := source.Commit(top("1"))
		repo.BeforeNextPack(func() { wantHead(t, repo, first, "1") })
		wantHead(t, repo, first, "1")

		var third string
		second := source.Commit(top("2"))
		repo.BeforeNextPack(func() {
			third = source.Commit(top("3"))
			wantHead(t, repo, third, "3")
		})
		wantHead(t, repo, second, "2")
		wantHead(t, must(git.Open(config, cache)), third, "3")
	})
}

func TestReadsLocalLayoutsWithoutGit(t *testing.T) {
	source, dir := testbed.NewGitRepo(t), t.TempDir()
	source.Commit(top("0"))
	id := source.Commit(top("1"))
	source.Git("clone", "--quiet", "--bare", ".", dir+"/bare")
	source.Git("clone", "--quiet", "--shared", ".", dir+"/shared")
	source.Git("clone", "--quiet", "--depth=1", "file://"+source.Dir, dir+"/shallow")
	source.Git("worktree", "add", "--quiet", "-b", "side", dir+"/linked")
	source.Git("config", "extensions.worktreeConfig", "true")
	source.Git("gc", "--quiet")
	moved := source.Commit(top("2"))
	testbed.WriteFile(t, filepath.Join(source.Dir, "top.sls"), "not committed")

	t.Setenv("PATH", "")
	wantHead(t, open(t, git.Config{URL: source.Dir}), moved, "2")
	for _, url := range []string{dir + "/bare", "file://" + dir + "/bare", dir + "/shared", dir + "/shallow", dir + "/linked"} {
		repo := open(t, git.Config{URL: url})
		commit := wantHead(t, repo, id, "1")
		if must(repo.Descends(commit.ID, moved)) {
			t.Errorf("%s: a commit descends from its child", url)
		}
	}
}

func TestFollowsTheCheckedOutBranchButNoDetachedHead(t *testing.T) {
	source := testbed.NewGitRepo(t)
	repo := open(t, git.Config{URL: source.Dir})
	wantHead(t, repo, source.Commit(top("1")), "1")
	source.Git("checkout", "--quiet", "-b", "side")
	wantHead(t, repo, source.Commit(top("2")), "2")
	source.Git("checkout", "--quiet", "--detach")
	_, err := repo.Fetch(t.Context())
	wantError(t, err, "HEAD names no branch")
}

func TestDescribesACommit(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Git("commit", "--allow-empty", "--author", "Other <other@example.com>", "-m", "Add a user", "-m", "The reason.")
	got := must(open(t, git.Config{URL: source.Dir}).Fetch(t.Context()))
	if got.Author != "Other <other@example.com>" || got.Subject != "Add a user" || fmt.Sprint(got.Time.Unix()) != source.Git("log", "--format=%ct") {
		t.Errorf("got %q, %q, %v", got.Author, got.Subject, got.Time)
	}
}

func TestGivesUpOnASilentServer(t *testing.T) {
	config := serveSSH(t, t.TempDir())
	for _, scheme := range []string{"ssh", "https"} {
		ctx, cancel := context.WithCancel(t.Context())
		listener := listen(t)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Read(make([]byte, 1))
				cancel()
				<-t.Context().Done()
				conn.Close()
			}
		}()
		config.URL = scheme + "://" + listener.Addr().String() + "/pillar"
		if scheme == "https" {
			config = git.Config{URL: config.URL}
		}
		if _, err := open(t, config).Fetch(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestRefusesUnsafeConfigurationWithoutQuotingIt(t *testing.T) {
	for config, want := range map[git.Config]string{
		{}: "url is not set",
		{URL: "https://user:CANARY@git.invalid/p"}:         "token_file",
		{URL: "https://CANARY@git.invalid/p"}:              "token_file",
		{URL: "https://git.invalid/p?token=CANARY"}:        "token_file",
		{URL: "https://user:CANARY/x@git.invalid/p"}:       "neither a path nor a valid URL",
		{URL: "ssh://user:CANARY@git.invalid/p"}:           "ssh_key_file",
		{URL: "git@git.invalid:p", SSHKeyFile: "key"}:      "known_hosts_file",
		{URL: "http://git.invalid/p"}:                      "plain http",
		{URL: "git://git.invalid/p"}:                       "use https, ssh or a local path",
		{URL: "https://git.invalid/p", CAFile: os.DevNull}: "no PEM certificate",
		{URL: "/pillar", Branch: "../../config"}:           "not a valid branch name",
	} {
		_, err := git.Open(config, t.TempDir())
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "CANARY") {
			t.Errorf("the error shows a credential: %v", err)
		}
	}
}

func TestResolvesOnlyRelativePaths(t *testing.T) {
	for url, want := range map[string]string{
		"pillar": "/etc/p/pillar", "../pillar": "/etc/pillar", "/srv/pillar": "/srv/pillar", "": "",
		"git@git.invalid:p": "git@git.invalid:p", "https://git.invalid/p": "https://git.invalid/p", "file:///srv/p": "file:///srv/p",
	} {
		config := git.Config{URL: url, TokenFile: "token"}
		if config.ResolvePaths("/etc/p"); config != (git.Config{URL: want, TokenFile: "/etc/p/token"}) {
			t.Errorf("%q became %+v", url, config)
		}
	}
}

func BenchmarkPollWithNothingNew(b *testing.B) {
	source := testbed.NewGitRepo(b)
	source.Commit(top("1"))
	repo := open(b, git.Config{URL: source.Dir})
	for b.Loop() {
		must(repo.Fetch(b.Context()))
	}
}

func BenchmarkFetchAndRead1000Files(b *testing.B) {
	source, files := testbed.NewGitRepo(b), map[string]string{}
	for i := range 1000 {
		files[fmt.Sprintf("clusters/c%d.sls", i)] = strings.Repeat(fmt.Sprintf("key%d: value\n", i), 400)
	}
	source.Commit(files)
	for b.Loop() {
		commit := must(open(b, git.Config{URL: source.Dir}).Fetch(b.Context()))
		for name := range files {
			must(fs.ReadFile(commit.Files, name))
		}
	}
}
