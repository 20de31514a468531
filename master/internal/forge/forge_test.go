package forge_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// project is a repository in which the branch side has two commits, and main has moved on.
type project struct {
	*testbed.GitRepo
	t                 *testing.T
	server            *testbed.Forge
	base, first, head string
}

func eachForge(t *testing.T, test func(t *testing.T, p project)) {
	for _, kind := range []string{forge.GitHub, forge.GitLab} {
		t.Run(kind, func(t *testing.T) { test(t, newProject(t, kind)) })
	}
}

func newProject(t *testing.T, kind string) project {
	p := project{GitRepo: testbed.NewGitRepo(t), t: t}
	p.server = testbed.NewForge(t, kind, p.GitRepo)
	p.Commit(nil)
	p.Git("switch", "--create", "side")
	p.first, p.head = p.Commit(map[string]string{"a": "a"}), p.Commit(map[string]string{"b": "b"})
	p.Git("switch", "main")
	p.base = p.Commit(map[string]string{"c": "c"})
	return p
}

// run runs git, and returns the commit that is then checked out.
func (p project) run(line string) string {
	p.Git(strings.Fields(line)...)
	return p.Git("rev-parse", "HEAD")
}

func (p project) client() *forge.Client {
	client, err := forge.New(forge.Config{Kind: p.server.Kind, URL: p.server.URL, Project: p.server.Project, TokenFile: p.server.TokenFile})
	if err != nil {
		p.t.Fatal(err)
	}
	return client
}

func (p project) accounts(logins string) (accounts []forge.Account) {
	for _, login := range strings.Fields(logins) {
		accounts = append(accounts, forge.Account{ID: p.server.AccountID(login), Login: login})
	}
	return accounts
}

func (p project) request(url, authors, approvers string) []forge.Request {
	return []forge.Request{{URL: url, Authors: p.accounts(authors), Approvers: p.accounts(approvers)}}
}

func (p project) want(want []forge.Request, commits ...string) {
	p.t.Helper()
	client := p.client()
	for i, commit := range commits {
		got, err := client.Merged(p.t.Context(), commit, "main")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			p.t.Errorf("commit %d: error %v, and (-want +got):\n%s", i, err, diff)
		}
	}
}

// add records a request that kim opened and sam approved, and returns how it should be read.
func (p project) add(request testbed.ForgeRequest) []forge.Request {
	request.OpenedBy, request.ApprovedBy = "kim", []string{"sam"}
	return p.request(p.server.Add(request), "kim", "sam")
}

func TestFindsAMergeCommit(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		merge := p.run("merge side")
		p.want(p.add(testbed.ForgeRequest{Commit: merge}), merge)
		p.want(nil, p.base, p.first, p.Commit(nil))
	})
}

func TestFindsASquash(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		p.Git("merge", "--squash", "side")
		squash := p.Commit(nil)
		p.want(p.add(testbed.ForgeRequest{Commit: squash, Head: p.head}), squash)
		// The request's own commits were never merged, so on the branch they can only have been pushed.
		p.want(nil, p.base, p.first, p.head)
	})
}

func TestFindsAFastForward(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		first, head := p.Commit(nil), p.Commit(nil)
		p.want(p.add(testbed.ForgeRequest{Commit: head, Base: p.base}), first, head)
		p.want(nil, p.base)
	})
}

func TestFindsARebaseOnGitHub(t *testing.T) {
	p := newProject(t, forge.GitHub)
	first, last := p.run("cherry-pick "+p.first), p.run("cherry-pick "+p.head)
	p.want(p.add(testbed.ForgeRequest{Commit: last, Head: p.head, Base: p.base}), first, last)
	p.want(nil, p.base, p.first)
}

func TestFindsAMergedSquashOnGitLab(t *testing.T) {
	p := newProject(t, forge.GitLab)
	squash := p.Git("commit-tree", "-p", p.first+"^", "-m", "Squashed", p.head+"^{tree}")
	merge := p.run("merge " + squash)
	p.want(p.add(testbed.ForgeRequest{Commit: merge, Head: p.head, Squash: squash}), merge)
}

func TestAMergeOfMoreThanTheHeadIsADirectPush(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		p.Git("switch", "side")
		more := p.Commit(map[string]string{"unreviewed": "x"})
		p.Git("switch", "main")
		merge := p.run("merge side")
		p.add(testbed.ForgeRequest{Commit: merge, Head: p.head})
		p.want(nil, merge)
		if p.server.Kind == forge.GitHub {
			p.add(testbed.ForgeRequest{Commit: more, Head: p.head, Base: p.first + "^"})
			p.want(nil, more)
		}
	})
}

func TestOnlyARequestMergedIntoTheBranchCounts(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		p.add(testbed.ForgeRequest{Commit: p.base, Open: true})
		p.add(testbed.ForgeRequest{Commit: p.base, Branch: "staging"})
		p.add(testbed.ForgeRequest{Commit: p.base, OtherProject: true})
		p.want(nil, p.base)
		p.want(p.add(testbed.ForgeRequest{Commit: p.base}), p.base)
	})
}

func TestOnlyApprovalsOfTheMergedHeadStand(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		for _, request := range []testbed.ForgeRequest{{}, {ForcePushed: true}, {Undated: true}, {Retargeted: true}} {
			request.Commit, request.OpenedBy = p.Commit(nil), "kim"
			request.ApprovedBy, request.ApprovedEarlierBy = []string{"sol", "sam"}, []string{"pat", "sam"}
			request.WithdrawnBy, request.ChangesRequestedBy = []string{"lee"}, []string{"max"}
			request.CommentedBy = []string{"pat", "max", "sol", "eve"}
			want := p.request(p.server.Add(request), "kim", "sam sol")
			if request.Retargeted {
				want[0].Approvers = nil
			}
			p.want(want, request.Commit)
		}
	})
}

func TestWhoPushesIsAnAuthor(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		url := p.server.Add(testbed.ForgeRequest{Commit: p.base, OpenedBy: "sol", PushedBy: "lee", BegunBy: "max", CommittedBy: "kim"})
		authors := map[string]string{forge.GitHub: "sol kim lee max", forge.GitLab: "sol lee max"}
		p.want(p.request(url, authors[p.server.Kind], ""), p.base)
	})
}

func TestANewHeadNeedsAKnownPusher(t *testing.T) {
	for name, test := range map[string]struct {
		kind                string
		request             testbed.ForgeRequest
		authors, incomplete string
	}{
		"a hidden note":            {forge.GitLab, testbed.ForgeRequest{HiddenNote: true}, "kim lee", ""},
		"no event":                 {forge.GitLab, testbed.ForgeRequest{NoEvent: true}, "kim lee", ""},
		"a fork":                   {forge.GitLab, testbed.ForgeRequest{FromFork: true}, "kim lee", ""},
		"neither note nor event":   {forge.GitLab, testbed.ForgeRequest{HiddenNote: true, NoEvent: true}, "kim", "GitLab does not say who pushed its head HEAD"},
		"a hidden note in a fork":  {forge.GitLab, testbed.ForgeRequest{HiddenNote: true, FromFork: true}, "kim", "GitLab does not say who pushed its head HEAD"},
		"no activity":              {forge.GitHub, testbed.ForgeRequest{NoEvent: true}, "kim", "GitHub does not say who pushed its head HEAD"},
		"a fork that is not shown": {forge.GitHub, testbed.ForgeRequest{FromFork: true}, "kim", "the forge's token cannot read who pushed to its fork"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, test.kind)
			test.request.Commit, test.request.OpenedBy, test.request.PushedBy = p.base, "kim", "lee"
			want := p.request(p.server.Add(test.request), test.authors, "")
			want[0].Incomplete = strings.Replace(test.incomplete, "HEAD", p.base[:8], 1)
			p.want(want, p.base)
		})
	}
}

func TestANewBaseOnGitLabVoidsApprovalsUnlessTheChangeShrinks(t *testing.T) {
	p := newProject(t, forge.GitLab)
	for _, test := range []struct {
		request   testbed.ForgeRequest
		approvers string
	}{
		{testbed.ForgeRequest{TargetDeleted: true}, ""},
		{testbed.ForgeRequest{EarlierBase: p.first}, ""},
		{testbed.ForgeRequest{EarlierBase: p.Git("rev-parse", p.base+"^")}, "sam"},
	} {
		test.request.Commit, test.request.OpenedBy, test.request.ApprovedBy = p.Commit(nil), "kim", []string{"sam"}
		p.want(p.request(p.server.Add(test.request), "kim", test.approvers), test.request.Commit)
	}
}

func TestARebaseOnGitLabIsLeftForTheCallerToCheck(t *testing.T) {
	for _, semiLinear := range []bool{false, true} {
		p := newProject(t, forge.GitLab)
		first, landed := p.run("cherry-pick "+p.first), p.run("cherry-pick "+p.head)
		if semiLinear {
			p.Git("reset", "--hard", p.base)
			landed = p.run("merge --no-ff " + landed)
		}
		want := p.add(testbed.ForgeRequest{Commit: landed, Head: p.head, Base: p.base, Rebased: true})
		want[0].Rebased = &forge.Rebase{Head: p.head, Commits: 2}
		p.want(want, landed)
		p.want(nil, first, p.base)
	}
}

func TestFindsEachRequestOfAStack(t *testing.T) {
	layer := func(commit, base, head, by string) testbed.ForgeRequest {
		return testbed.ForgeRequest{Commit: commit, Base: base, Head: head, OpenedBy: by, ApprovedBy: []string{"for-" + by}}
	}
	t.Run("one merge commit", func(t *testing.T) {
		p := newProject(t, forge.GitHub)
		merge := p.run("merge side")
		urls := p.server.AddStack(layer(merge, p.base, p.first, "kim"), layer(merge, p.first, p.head, "lee"))
		p.want(slices.Concat(p.request(urls[0], "kim", "for-kim"), p.request(urls[1], "lee", "for-lee")), merge)
	})
	t.Run("a merge commit each", func(t *testing.T) {
		p := newProject(t, forge.GitHub)
		lower, upper := p.run("merge "+p.first), p.run("merge side")
		urls := p.server.AddStack(layer(lower, p.base, p.first, "kim"), layer(upper, p.first, p.head, "lee"))
		p.want(p.request(urls[0], "kim", "for-kim"), lower)
		p.want(p.request(urls[1], "lee", "for-lee"), upper)
	})
	t.Run("a squash each", func(t *testing.T) {
		p := newProject(t, forge.GitHub)
		lower, upper := p.run("cherry-pick "+p.first), p.run("cherry-pick "+p.head)
		urls := p.server.AddStack(layer(lower, p.base, p.first, "kim"), layer(upper, p.first, p.head, "lee"))
		p.want(p.request(urls[0], "kim", "for-kim"), lower)
		p.want(p.request(urls[1], "lee", "for-lee"), upper)
	})
	t.Run("a commit between two requests", func(t *testing.T) {
		p := newProject(t, forge.GitHub)
		p.Git("switch", "side")
		top := p.Commit(nil)
		p.Git("switch", "main")
		merge := p.run("merge side")
		p.server.AddStack(layer(merge, p.base, p.first, "kim"), layer(merge, p.head, top, "lee"))
		p.want(nil, merge)
	})
}

func TestAnAccountKeepsItsIDWhenItIsRenamed(t *testing.T) {
	eachForge(t, func(t *testing.T, p project) {
		want := p.add(testbed.ForgeRequest{Commit: p.base})
		p.server.Rename("kim", "kim-new")
		want[0].Authors[0].Login = "kim-new"
		p.want(want, p.base)
		if got, err := p.client().Account(t.Context(), "kim-new"); err != nil || got != want[0].Authors[0] {
			t.Errorf("the new login gives %v, %v", got, err)
		}
		if got, err := p.client().Account(t.Context(), "kim"); !errors.Is(err, forge.ErrNoAccount) {
			t.Errorf("the old login gives %v, %v", got, err)
		}
	})
}
