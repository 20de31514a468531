package test

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestATeamReachesOnlyItsOwnRolesEvenInDev(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	dev := c.addNode("dev")

	t.Log("In dev, a commit is enough.")
	c.repo.Commit(map[string]string{"teams/billing/dev.sls": users("billing_app"), "teams/hr/dev.sls": users("hr_app")})
	c.await("dev", protocol.StateConverged)
	dev.wantLogins("billing_app hr_app")

	t.Log("One team cannot reach into another's role, even there.")
	c.repo.Commit(map[string]string{"teams/hr/dev.sls": "pgpillar: {users: {hr_app: {member_of: billing_app}}}"})
	c.want(3, "apply", "dev").Says(t, "teams/hr/dev.sls gives access to role billing_app, which belongs to team billing")
	if denial := c.lastEvent(audit.PolicyDenied); denial.Policy != "builtin.team_access" || denial.Cluster != "dev" {
		t.Errorf("the denial is %+v", denial)
	}

	t.Log("Nobody overrides a hard rule.")
	c.want(3, "override", "dev", "--policy", "builtin.team_access", "--reason", "in a hurry").Says(t, "cannot be overridden")
	wantIn(t, toJSON(c.lastEvent(audit.Overridden)), `"outcome":"refused"`, "in a hurry")
	awaitSQL(t, dev.Postgres, "SELECT pg_has_role('hr_app', 'billing_app', 'member')", "f")
}

func TestAChangeToProdNeedsEverySeatForItsOwnContent(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	const app, openSeats = "billing_app: {}", "[sre (sam) security (sol) champion of billing (lee)]"

	t.Log("Prod waits, and an author does not approve their own change.")
	c.repo.CommitSigned(c.kim, billing(app))
	wantIn(t, c.waits(), openSeats)
	c.approves("kim", 1, "prod").Says(t, "kim is an author of this change")
	c.approves("pat", 1, "prod").Says(t, "pat can fill none")
	c.approves("sam", 0, "prod").Says(t, "+ user.billing_app (create)", "Authors:\n  kim")

	t.Log("An approval outlives other commits and a restart, and is void once the content changes.")
	c.repo.Commit(map[string]string{"teams/hr/dev.sls": users("hr_app", "hr_reports")})
	c.master.Stop()
	c.start()
	c.await("prod", protocol.StateWaiting)
	wantIn(t, c.waits(), "sre (approved by sam)")
	seen := c.status("prod").Approval.Content
	c.repo.CommitSigned(c.kim, billing("billing_app: {createdb: yes}"))
	wantIn(t, c.waits(), openSeats)
	c.as("sol", 1, "approve", "prod", "--content", seen).Says(t, "stale")
	c.repo.CommitSigned(c.kim, billing(app))
	wantIn(t, c.waits(), openSeats)

	c.approve("sam", "sol")
	prod.wantLogins("")
	c.approve("lee")
	prod.wantLogins("billing_app")
	if issued := c.lastEvent(audit.ReleaseIssued); fmt.Sprint(issued.Cluster, issued.Authors, issued.Approvers) != "prod[kim] [lee sam sol]" {
		t.Errorf("the release is %+v", issued)
	}
	wantSigned(t, c.lastEvent(audit.Approved))
	c.want(0, "history", "prod").Says(t, "lee,sam,sol")
}

func TestGitsAuthorFieldProvesNothingUntilSomeoneVouches(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	cli.WriteTree(t, c.repo.Dir, billing("billing_batch: {}"))
	c.repo.Git("add", "-A")
	c.repo.Git("commit", "-qam", "Add a user", "--author", "kim <kim@example.com>")
	c.approve("sam", "sol", "lee")
	c.want(3, "apply", "prod").Says(t, "cannot be established: not signed")
	c.as("lee", 1, "override", "prod", "--author", "kim", "--reason", "trust me").Says(t, "only a platform approver")
	c.as("pat", 0, "override", "prod", "--author", "Lee", "--reason", "the push came from lee's account").Says(t, "champion of billing (kim)")
	prod.wantLogins("")
	c.approve("kim")
	prod.wantLogins("billing_batch")
}

func TestACommitCannotWeakenARuleAndUseTheGap(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	gap := billing("billing_app: {superuser: yes}")
	gap["policy/policy.yaml"] = "policies: {builtin.role_attributes: {level: disabled}}\n"
	gap["fleet.yaml"] = companyFleet + "  dev: {}\n"
	c.repo.CommitSigned(c.lee, gap)
	c.approve("sam", "sol", "kim")
	c.want(3, "apply", "prod").Says(t, "it has superuser")
	c.glance().Says(t, "waiting for the approval of platform (pat)")
	c.approves("sam", 1, "--rules").Says(t, "+policies: {builtin.role_attributes: {level: disabled}}", "sam can fill none")

	t.Log("Nor does an exception help once it has expired.")
	exception := "exceptions: [{policy: builtin.role_attributes, address: user.billing_app, owner: dba, reason: a migration, expires: %s}]\n"
	c.repo.CommitSigned(c.lee, map[string]string{"policy/policy.yaml": fmt.Sprintf(exception, "2020-01-01")})
	c.approves("pat", 0, "--rules").Says(t, "The rules are accepted")
	c.want(3, "apply", "prod").Says(t, "the exception of dba expired", "sre (sam)")
	prod.wantLogins("")

	c.repo.CommitSigned(c.lee, map[string]string{"policy/policy.yaml": fmt.Sprintf(exception, "2999-01-01")})
	c.approves("pat", 0, "--rules")
	c.approve("sam", "sol", "kim")
	awaitSQL(t, prod.Postgres, "SELECT rolsuper FROM pg_roles WHERE rolname = 'billing_app'", "t")
	wantIn(t, toJSON(c.lastEvent(audit.ExceptionUsed)), `"owner":"dba"`, "a migration", "2999-01-01")
}

// wantSigned checks an approval as the manual tells an auditor to.
func wantSigned(t *testing.T, approval audit.Data) {
	t.Helper()
	digest := sha256.Sum256([]byte("pgpillar approval v1\n" + approval.Cluster + "\n" + approval.Content + "\n"))
	cert := must(x509.ParseCertificate(approval.Certificate))
	if !ecdsa.VerifyASN1(cert.PublicKey.(*ecdsa.PublicKey), digest[:], approval.Signature) || cert.URIs[0].String() != "pgpillar://"+approval.Actor {
		t.Errorf("the event's signature is not that of %s", approval.Actor)
	}
}

func TestTheMasterChecksAnApprovalItself(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	c.repo.CommitSigned(c.kim, billing("billing_app: {}"))
	c.waits()
	c.approve("sam")
	given := c.lastEvent(audit.Approved)
	replay := toJSON(protocol.ApproveRequest{Cluster: "prod", Content: given.Content, Certificate: given.Certificate, Signature: given.Signature})
	send := func(person string) string {
		peer := must(c.dialAs(filepath.Dir(c.config(person))))
		peer.listen(peer.down + ">")
		return peer.request(peer.up+"approve", peer.down, replay)
	}
	wantIn(t, send("sol"), "not signed with the certificate that is enrolled for operator/sol")
	c.repo.CommitSigned(c.kim, billing("billing_app: {}", "billing_more: {}"))
	wantIn(t, send("sam"), "stale")

	t.Log("An approval goes with its certificate.")
	c.approve("sam", "sol")
	c.want(0, "key", "delete", "operator/sam")
	c.approve("lee")
	wantIn(t, c.waits(), "sre (sam)")
	prod.wantLogins("")
}

func TestAnOverrideAndAnApprovalHoldForOneIncarnation(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	prod.SQL("postgres", "CREATE ROLE billing_old LOGIN")
	override := []string{"override", "prod", "--policy", "builtin.drops", "--reason", "no longer used"}
	c.repo.CommitSigned(c.kim, billing("billing_old: {ensure: absent}"))
	c.as("sam", 1, override...).Says(t, "an admin or a member of platform")
	c.as("pat", 1, "override", "prod", "--policy", "drops", "--reason", "a slip").Says(t, "no policy")
	c.as("pat", 0, override...).Says(t, "overridden by pat: no longer used", "waiting for the approval")
	c.approve("sam", "sol", "lee")
	c.as("pat", 0, "override", "prod", "--adopt", "--reason", "it was made by hand")
	prod.wantLogins("")

	prod.SQL("postgres", "CREATE ROLE billing_old LOGIN")
	c.want(3, "apply", "prod").Says(t, "it is to be dropped", "champion of billing (kim or lee)")
	prod.wantLogins("billing_old")
}

func TestRulesThatWaitOrBreakLeaveTheAcceptedOnesInForce(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	dev, prod := c.addNode("dev"), c.addNode("prod")

	t.Log("Calling prod a dev cluster lets nothing through, before a restart or after. Others go on.")
	relabelled := billing("billing_app: {}")
	relabelled["fleet.yaml"] = strings.Replace(companyFleet, "{env: prod}", "{env: dev}", 1)
	relabelled["teams/billing/dev.sls"] = users("billing_app")
	c.repo.Commit(relabelled)
	c.await("dev", protocol.StateConverged)
	c.master.Stop()
	c.start()
	c.want(3, "apply", "prod").Says(t, "the change to fleet.yaml", "cannot be established")
	c.awaitEvent(audit.ReleaseWaiting, "approve --rules")
	dev.wantLogins("billing_app")
	prod.wantLogins("")

	t.Log("A policy that does not compile denies, and can be mended.")
	c.repo.Git("revert", "--no-edit", "HEAD")
	c.repo.CommitSigned(c.kim, map[string]string{"policy/p.rego": "package p\ndeny contains x"})
	c.want(3, "apply", "dev").Says(t, "policy/p.rego:2: the policy does not compile")
	c.repo.CommitSigned(c.kim, map[string]string{"policy/p.rego": "package p\ndeny contains \"closed\" if input.cluster.env == \"prod\""})
	c.approves("pat", 0, "--rules").Says(t, "Authors:\n  kim\n")
	wantIn(t, fmt.Sprint(c.await("prod", protocol.StateBlocked).Problems), "closed (policy p")
}

func TestAMergeOfTheBranchHasOnlyItsOwnAuthors(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	c.addNode("prod")
	c.repo.Git("branch", "local")
	c.repo.CommitSigned(c.lee, billing("billing_a: {}"))
	c.approve("sam", "sol", "kim")

	c.repo.Git("switch", "-q", "local")
	c.repo.CommitSigned(c.kim, map[string]string{"teams/billing/more/prod.sls": users("billing_b")})
	c.repo.Git("merge", "-q", "--no-edit", "main")
	c.repo.Git("switch", "-qC", "main")
	c.waits()
	if a := c.status("prod").Approval; fmt.Sprint(a.Authors, a.Unattributed) != "[kim] []" {
		t.Errorf("the approval is %+v", a)
	}
}

func TestWhoeverVouchesLeavesTheApprovalToAnother(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	twoOnPlatform := strings.Replace(companyFleet, "[pat]", "[pat, paz, sam]", 1)
	c.repo.Commit(map[string]string{"fleet.yaml": twoOnPlatform})
	c.start()
	c.addNode("prod")
	commit := c.repo.Commit(map[string]string{"fleet.yaml": strings.Replace(twoOnPlatform, "[champion, sre, security]", "[]", 1)})
	c.as("pat", 1, "override", "prod", "--author", "pazz", "--reason", "a guess").Says(t, `lists nobody called "pazz"`)
	c.want(1, "override", "prod", "--author", "kim", "--reason", "a guess").Says(t, "only a platform approver")
	c.glance().Says(t, "cannot be established")
	c.as("pat", 0, "override", "prod", "--author", "kim", "--reason", "a guess")
	c.approves("pat", 1, "--rules").Says(t, "platform (paz or sam)")
	c.as("pat", 0, "override", "prod", "--author", "paz", "--commit", commit[:8], "--reason", "a slip")
	c.approves("paz", 1, "--rules").Says(t, "paz is an author")
	c.approves("sam", 0, "--rules")
}

func TestAnUnusedOverrideLapsesAndAnExceptionForWhatIsInForceIsRecorded(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	f.addNode("a")
	const wish = "pgpillar: {users: {only_a: {superuser: yes, member_of: pg_read_all_data}}}"
	f.repo.Commit(map[string]string{"a.sls": wish})
	f.want(0, "override", "a", "--policy", "builtin.role_attributes", "--reason", "tonight only")
	f.repo.Commit(map[string]string{"a.sls": users("only_a")})
	f.await("a", protocol.StateConverged)
	f.repo.Commit(map[string]string{"a.sls": wish})
	f.want(3, "apply", "a").Says(t, "it has superuser (policy builtin.role_attributes, soft-mandatory)")

	const rule = "policies: {builtin.comments: {params: {types: user}}}\n"
	f.repo.Commit(map[string]string{"a.sls": users("only_a"), "policy/policy.yaml": rule})
	f.await("a", protocol.StateBlocked)
	f.repo.Commit(map[string]string{"policy/policy.yaml": rule + "exceptions: {policy: builtin.comments, owner: dba, reason: later, expires: 2999-01-01}"})
	f.await("a", protocol.StateConverged)
	f.want(0, "apply", "a")
	if used := f.events(func(e audit.Event) bool { return e.Type == audit.ExceptionUsed }); len(used) != 1 || used[0].Subject != "user.only_a" {
		t.Errorf("the events are %+v", used)
	}
}

func TestAPullRequestGetsItsPlanAndWhoMustApprove(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	c.addNode("prod")
	c.repo.Git("switch", "-qc", "wish")
	wish := billing("billing_app: {createrole: yes, password: {vault: secret/unreachable}}")
	wish["policy/policy.yaml"] = "policies: {builtin.role_attributes: {level: advisory}, builtin.team_vault: {level: advisory}}\n"
	wish["fleet.yaml"] = strings.Replace(companyFleet, "{env: prod}", "{env: dev}", 1)
	c.repo.Commit(wish)
	c.repo.Git("switch", "-q", "main")

	comment := c.want(3, "plan", "prod", "--rev", "wish", "--format", "markdown").Stdout
	wantIn(t, comment, "+ user.billing_app (create)", "it has createrole (policy builtin.role_attributes, soft-mandatory)",
		"`champion of billing (kim or lee)`", "`sre (sam)`", "the new ones need a platform approval", "secrets are not read")
}

func TestApprovalsComeFromTheMergedRequest(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "gitlab"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := newCompany(t)
			forge := c.addForge(kind, false)
			c.start()
			prod := c.addNode("prod")
			// The forge knows of the merge before the branch shows it.
			merge := func(files map[string]string, request testbed.ForgeRequest) string {
				c.repo.Git("switch", "-qC", "wish")
				c.repo.Commit(files)
				c.repo.Git("switch", "-qC", "merged", "main")
				c.repo.Git("merge", "-q", "--no-ff", "--no-edit", "wish")
				request.Commit = c.repo.Git("rev-parse", "HEAD")
				url := forge.Add(request)
				c.repo.Git("switch", "-qC", "main")
				return url
			}
			all := []string{"lee-r", "Sam-R", "sol-r"}

			url := merge(billing("billing_a: {}"), testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: all})
			c.await("prod", protocol.StateConverged)
			prod.wantLogins("billing_a")
			wantIn(t, toJSON(c.lastEvent(audit.Approved)), url, `"authors":["kim"]`)

			t.Log("An approval of an older head does not count, nor the author's. `approve` makes up for them.")
			merge(billing("billing_a: {}", "billing_b: {}"), testbed.ForgeRequest{OpenedBy: "lee-r", ApprovedBy: all[:2], ApprovedEarlierBy: all[2:]})
			wantIn(t, c.waits(), "[sre (approved by sam) security (sol) champion of billing (kim)]")
			c.approve("sol", "kim")
			prod.wantLogins("billing_a billing_b")

			t.Log("Spent approvals do not count again for a push that brings their commit back.")
			spent := c.repo.Git("rev-parse", "HEAD^")
			c.repo.Git("reset", "-q", "--hard", c.repo.Git("commit-tree", spent+"^{tree}", "-p", spent, "-p", "HEAD", "-m", "Go back"))
			wantIn(t, c.waits(), "[sre (sam) security (sol) champion of billing (kim or lee)]")
			c.glance().Says(t, "cannot be established")
			c.repo.Commit(billing("billing_a: {}", "billing_b: {}"))

			t.Log("A direct push does not ride on the next request's approvals.")
			c.repo.CommitSigned(c.kim, billing("billing_a: {}", "billing_b: {}", "billing_c: {}"))
			merge(billing("billing_a: {}", "billing_b: {}", "billing_c: {}", "billing_d: {}"), testbed.ForgeRequest{OpenedBy: "kim-r", ApprovedBy: all})
			wantIn(t, c.waits(), "[sre (sam) security (sol) champion of billing (lee)]")
			prod.wantLogins("billing_a billing_b")
		})
	}
}
