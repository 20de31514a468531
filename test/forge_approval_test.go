package test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// forgeCompany is a company whose master asks a forge. Each request adds users to prod.
type forgeCompany struct {
	*company
	forge *testbed.Forge
	prod  *node
}

// reviewers fill all seats of a change by kim.
func reviewers() []string { return []string{"lee-r", "sam-r", "sol-r"} }

func startForgeCompany(t *testing.T, kind string) forgeCompany {
	t.Helper()
	c := forgeCompany{company: newCompany(t)}
	c.forge = testbed.NewForge(t, kind, c.repo)
	c.configure("(?m)^poll_interval", fmt.Sprintf("forge: {kind: %s, url: %q, project: %q, token_file: %q}\npoll_interval", kind, c.forge.URL, c.forge.Project, c.forge.TokenFile))
	c.start()
	c.prod = c.addNode("prod")
	return c
}

// newUser is a file that adds billing_NAME to prod.
func newUser(name string) map[string]string {
	return map[string]string{"teams/billing/" + name + "/prod.sls": users("billing_" + name)}
}

func (c forgeCompany) head() string { return c.repo.Git("rev-parse", "HEAD") }

// land has build make commits on top of main and tell the forge, and only then moves main, as a forge does.
func (c forgeCompany) land(build func(base string)) {
	c.repo.Git("switch", "-q", "--detach", "main")
	build(c.head())
	c.repo.Git("switch", "-qC", "main")
}

func (c forgeCompany) merge(files map[string]string, request testbed.ForgeRequest) {
	c.land(func(base string) {
		head := c.repo.Commit(files)
		c.repo.Git("switch", "-q", "--detach", base)
		c.repo.Git("merge", "-q", "--no-ff", "--no-edit", head)
		request.Commit = c.head()
		c.forge.Add(request)
	})
}

// wantHeld checks that prod waits for the reasons given and has only the logins given, and then takes the change back.
func (c forgeCompany) wantHeld(logins string, reasons ...string) {
	c.t.Helper()
	c.want(3, "apply", "prod").Says(c.t, reasons...)
	c.prod.wantLogins(logins)
	c.land(func(string) {
		c.repo.Git("rm", "-qrf", "--ignore-unmatch", "teams/billing/held", "teams/billing/held2")
		c.repo.Commit(nil)
	})
	c.wantReleased(logins)
}

func (c forgeCompany) wantReleased(logins string) {
	c.t.Helper()
	c.want(0, "apply", "prod")
	c.prod.wantLogins(logins)
}

func TestGitLabsQuirksGiveNoApproval(t *testing.T) {
	t.Parallel()
	c := startForgeCompany(t, "gitlab")

	t.Log("Whoever pushed is an author, also when the note is hidden, or came before the request.")
	c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "kim-r", PushedBy: "sam-r", HiddenNote: true, ApprovedBy: reviewers()})
	c.wantHeld("", "sre (nobody")
	c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "kim-r", BegunBy: "sam-r", ApprovedBy: reviewers()})
	c.wantHeld("", "sre (nobody")

	t.Log("A head that nobody is known to have pushed has no established author.")
	c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "kim-r", PushedBy: "sam-r", HiddenNote: true, NoEvent: true, ApprovedBy: reviewers()})
	c.wantHeld("", "cannot be established", "GitLab does not say who pushed")

	t.Log("An approval does not survive the automatic change of target.")
	c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: reviewers(), TargetDeleted: true})
	c.wantHeld("", "sre (sam)")
}

func TestABotsRequestWaitsUntilSomeoneVouches(t *testing.T) {
	t.Parallel()
	c := startForgeCompany(t, "github")
	c.merge(newUser("a"), testbed.ForgeRequest{OpenedBy: "Copilot", ApprovedBy: reviewers()})
	c.want(3, "apply", "prod").Says(t, "cannot be established", `the github account "Copilot"`, "is not listed under `people`")
	c.prod.wantLogins("")

	t.Log("Whoever asked the bot is the author, and the others' approvals count.")
	c.as("pat", 0, "override", "prod", "--author", "lee", "--reason", "lee asked for it").Says(t, "champion of billing (kim)")
	c.prod.wantLogins("")
	c.as("kim", 0, "approve", "prod", "--content", c.await("prod", protocol.StateWaiting).Approval.Content)
	c.wantReleased("billing_a")
}

func TestPeopleAreBoundToAccountsAndNotToLogins(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "gitlab"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := startForgeCompany(t, kind)
			// People are pinned in the order of their names, so sam is done once sol is asked for.
			testbed.Eventually(t, func() error {
				if !c.forge.LookedUp("sol-r") {
					return errors.New("the master has not looked up the logins")
				}
				return nil
			})
			c.master.Stop()
			c.forge.Rename("sam-r", "sam-gone")
			c.start()
			c.await("prod", protocol.StateConverged)

			t.Log("A stranger who claims an approver's login is not that approver, though neither was in a request before.")
			c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: reviewers()})
			newID := fmt.Sprintf("%s_id: %d", kind, c.forge.AccountID("sam-r"))
			c.wantHeld("", "the approval of sre (sam)", "has the login of sam", newID)

			t.Log("A renamed author is still the author.")
			c.forge.Rename("lee-r", "lee-new")
			c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "lee-new", ApprovedBy: []string{"lee-new", "sam-gone", "sol-r"}})
			c.as("lee", 1, "approve", "prod", "--content", c.await("prod", protocol.StateWaiting).Approval.Content).Says(t, "lee is an author")
			c.wantHeld("", "the approval of champion of billing (kim);")

			t.Log("A person's new account counts once the accepted fleet.yaml has its id, and the old one no longer.")
			rules := strings.Replace(companyFleet, "sam: {", "sam: {"+newID+", ", 1)
			c.merge(map[string]string{"fleet.yaml": rules}, testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: []string{"pat-r"}})
			c.merge(newUser("held"), testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: []string{"lee-new", "sam-gone", "sol-r"}})
			c.wantHeld("", "the approval of sre (sam)")
			c.merge(newUser("a"), testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: []string{"lee-new", "sam-r", "sol-r"}})
			c.wantReleased("billing_a")
		})
	}
}

// rebase lands a request of kim's with a commit for each user, as GitLab does after main has moved on. Then tamper may add to the result.
func (c forgeCompany) rebase(request testbed.ForgeRequest, tamper func(base string), names ...string) {
	c.land(func(fork string) {
		for _, name := range names {
			c.repo.Commit(newUser(name))
		}
		request.Head = c.repo.Commit(map[string]string{"notes/" + names[0]: fork})
		c.repo.Git("update-ref", "refs/merge-requests/"+request.Head+"/head", request.Head)
		c.repo.Git("switch", "-q", "--detach", fork)
		request.Base = c.repo.Commit(map[string]string{"README": fork})
		c.repo.Git("cherry-pick", fork+".."+request.Head)
		tamper(request.Base)
		request.Commit, request.Rebased, request.OpenedBy, request.ApprovedBy = c.head(), true, "kim-r", reviewers()
		c.forge.Add(request)
	})
}

func TestApprovalsSurviveGitLabsRebaseOfTheSameChange(t *testing.T) {
	t.Parallel()
	c := startForgeCompany(t, "gitlab")
	fastForward := func(string) {}
	semiLinear := func(base string) {
		last := c.head()
		c.repo.Git("switch", "-q", "--detach", base)
		c.repo.Git("merge", "-q", "--no-ff", "--no-edit", last)
	}
	c.rebase(testbed.ForgeRequest{}, fastForward, "a", "b")
	c.wantReleased("billing_a billing_b")
	c.rebase(testbed.ForgeRequest{Train: true}, fastForward, "c")
	c.wantReleased("billing_a billing_b billing_c")
	c.rebase(testbed.ForgeRequest{}, semiLinear, "d")
	const released = "billing_a billing_b billing_c billing_d"
	c.wantReleased(released)

	t.Log("A result that holds more than the reviewed head is a direct push.")
	for _, finish := range []func(string){fastForward, semiLinear} {
		c.rebase(testbed.ForgeRequest{Train: true}, func(base string) {
			c.repo.Git("reset", "-q", "--soft", "HEAD^")
			c.repo.Commit(newUser("held2"))
			finish(base)
		}, "held")
		c.wantHeld(released, "no merged request brought it")
	}

	t.Log("So is a push just below a rebase.")
	c.land(func(string) { c.repo.Commit(newUser("held")) })
	pushed := c.head()
	c.land(func(fork string) {
		c.repo.Git("switch", "-q", "--detach", fork+"^")
		c.repo.Commit(nil)
		head := c.repo.Commit(newUser("held2"))
		c.repo.Git("update-ref", "refs/merge-requests/last/head", head)
		c.repo.Git("switch", "-q", "--detach", fork)
		c.repo.Git("cherry-pick", head)
		c.forge.Add(testbed.ForgeRequest{Commit: c.head(), Head: head, Rebased: true, OpenedBy: "kim-r", ApprovedBy: reviewers()})
	})
	c.wantHeld(released, fmt.Sprintf("the author of commit %.8s cannot be established", pushed))
}

func TestEachRequestOfAStackOrAQueueNeedsItsApprovals(t *testing.T) {
	t.Parallel()
	c := startForgeCompany(t, "github")
	stack := func(lowerUser, upperUser string, lowerApprovers []string) (urls []string) {
		c.land(func(base string) {
			lower, upper := c.repo.Commit(newUser(lowerUser)), c.repo.Commit(newUser(upperUser))
			c.repo.Git("switch", "-q", "--detach", base)
			c.repo.Git("merge", "-q", "--no-ff", "--no-edit", upper)
			urls = c.forge.AddStack(
				testbed.ForgeRequest{Commit: c.head(), Head: lower, OpenedBy: "kim-r", ApprovedBy: lowerApprovers},
				testbed.ForgeRequest{Commit: c.head(), Base: lower, OpenedBy: "kim-r", ApprovedBy: reviewers()})
		})
		return urls
	}
	stack("held", "held2", []string{"lee-r", "sol-r"})
	c.wantHeld("", "the approval of sre (sam);")
	urls := stack("a", "b", reviewers())
	c.wantReleased("billing_a billing_b")
	wantIn(t, toJSON(c.events(func(e audit.Event) bool { return e.Type == audit.Approved })), urls...)

	// A merge queue merges each head onto the one before, and then moves the branch once.
	queue := func(firstUser, secondUser string, firstApprovers []string) {
		c.land(func(base string) {
			for _, entry := range []struct {
				user      string
				approvers []string
			}{{firstUser, firstApprovers}, {secondUser, reviewers()}} {
				group := c.head()
				c.repo.Git("switch", "-q", "--detach", base)
				head := c.repo.Commit(newUser(entry.user))
				c.repo.Git("switch", "-q", "--detach", group)
				c.repo.Git("merge", "-q", "--no-ff", "--no-edit", head)
				c.forge.Add(testbed.ForgeRequest{Commit: c.head(), OpenedBy: "kim-r", ApprovedBy: entry.approvers})
			}
		})
	}
	queue("held", "held2", []string{"lee-r", "sol-r"})
	c.wantHeld("billing_a billing_b", "the approval of sre (sam);")
	queue("c", "d", reviewers())
	c.wantReleased("billing_a billing_b billing_c billing_d")
}
