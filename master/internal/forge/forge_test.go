package forge_test

import (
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

func (p project) want(want *forge.Request, commits ...string) {
	p.t.Helper()
	client, err := forge.New(forge.Config{Kind: p.server.Kind, URL: p.server.URL, Project: p.server.Project, TokenFile: p.server.TokenFile})
	if err != nil {
		p.t.Fatal(err)
	}
	for i, commit := range commits {
		got, err := client.Merged(p.t.Context(), commit, "main")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			p.t.Errorf("commit %d: error %v, and (-want +got):\n%s", i, err, diff)
		}
	}
}

// add records a request that kim opened and sam approved, and returns how it should be read.
func (p project) add(request testbed.ForgeRequest) *forge.Request {
	request.OpenedBy, request.ApprovedBy = "kim", []string{"sam"}
	return &forge.Request{URL: p.server.Add(request), Authors: []string{"kim"}, Approvers: []string{"sam"}}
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
			want := &forge.Request{URL: p.server.Add(request), Authors: []string{"kim"}, Approvers: []string{"sam", "sol"}}
			if request.Retargeted {
				want.Approvers = nil
			}
			p.want(want, request.Commit)
		}
	})
}

func TestWhoPushesIsAnAuthor(t *testing.T) {
	eachForge(t, func(_ *testing.T, p project) {
		url := p.server.Add(testbed.ForgeRequest{Commit: p.base, OpenedBy: "sol", PushedBy: "lee", CommittedBy: "kim"})
		authors := map[string][]string{forge.GitHub: {"sol", "kim", "lee"}, forge.GitLab: {"sol", "lee"}}
		p.want(&forge.Request{URL: url, Authors: authors[p.server.Kind]}, p.base)
	})
}
