package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// someVerifier is that of no known password.
const someVerifier = "SCRAM-SHA-256$4096:AAAAAAAAAAAAAAAAAAAAAA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

func withVerifier(user string, others ...string) string {
	return strings.TrimSuffix(users(append(others, user)...), "}\n") + "password: '" + someVerifier + "'}\n"
}

func TestASlipInAnEnvReleasesNothing(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	f := startFleet(t, files)
	a := f.addNode("a")
	for _, c := range []struct{ file, text, says string }{
		{"fleet.yaml", "clusters:\n  a:\n  b.eu: {env: prod}\n", `fleet.yaml:2: cluster "a": it has no env`},
		{"fleet.yaml", "clusters: {a: {env: production}}\nenvironments: {prod: {approvals: platform}}", `"production" is not listed under environments`},
		{"policy/policy.yaml", "policies: {builtin.role_attributes: {level: hard-mandatory, environments: [prd]}}", `has no env "prd"`},
	} {
		commit := map[string]string{"a.sls": "pgpillar: {users: {only_a: {}, boss: {superuser: yes}}}", "fleet.yaml": files["fleet.yaml"]}
		commit[c.file] = c.text
		f.repo.Commit(commit)
		f.want(1, "apply", "a").Says(t, c.says)
		wantIn(t, strings.Join(f.await("a", protocol.StateRefused).Problems, "\n"), c.says)
		cli.Want(t, 1, "apply", "a", "--pillar", f.repo.Dir, "--dsn", a.DSN("postgres"), "--override", "in a hurry").Says(t, c.says)
		a.wantLogins("only_a")
	}
}

// The kept backup is that of a c4d7686 master, which released the first commit below to a.
func TestRulesThatAreNoLongerAcceptedKeepTheirLastRelease(t *testing.T) {
	t.Parallel()
	kept := filepath.Join("testdata", "cluster-without-env")
	f := &fleet{t: t, dir: t.TempDir(), repo: testbed.NewGitRepo(t)}
	f.repo.Commit(map[string]string{
		"fleet.yaml": "clusters:\n  a: {env: prod}\n  b: {}\n", "top.sls": "base: {a: [a], b: [b]}\n", "a.sls": withVerifier("app"), "b.sls": "",
	})
	f.repo.Git("reset", "--hard", f.repo.GitWithInput(readFile(t, filepath.Join(kept, "commit")), "hash-object", "-w", "-t", "commit", "--stdin"))
	testbed.WriteFile(t, f.path("master.yaml"), strings.Replace(formatConfig, "PILLAR", f.repo.Dir, 1))
	cli.Want(t, 0, "master", "restore", filepath.Join(kept, "backup"), f.dir)
	f.start()
	a, b := f.enrol("a", "new", testbed.StartPostgres(t)), f.enrol("b", "new", testbed.StartPostgres(t))
	a.start()
	b.start()
	awaitSQL(t, a.Postgres, loginsQuery, "app")
	wantIn(t, fmt.Sprint(f.await("a", protocol.StateRefused).Problems), `fleet.yaml:3: cluster "b": it has no env`)
	f.want(1, "access", "grant", "a", "app", "--role", "pg_monitor", "--for", "1h", "--reason", "a look").Says(t, "it has no env")

	t.Log("What the earlier version released is still that cluster's secret.")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {env: prod}, b: {env: dev}}", "a.sls": users("app"), "b.sls": withVerifier("app")})
	f.want(0, "apply", "a")
	f.want(3, "apply", "b").Says(t, `shared with env "prod"`)
	b.wantLogins("")
}

func TestACopyOfASecretBlocksOnlyTheCopy(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["fleet.yaml"], files["a.sls"] = "clusters: {a: {env: prod}, b.eu: {env: dev}}", withVerifier("app", "leaver")
	f := startFleet(t, files)
	prod, dev := f.addNode("a"), f.addNode("b.eu")
	f.master.Stop()
	f.repo.Commit(map[string]string{"a.sls": withVerifier("app"), "b.sls": withVerifier("copy")})
	f.start()
	f.await("a", protocol.StateConverged)
	prod.wantLogins("app")
	wantIn(t, fmt.Sprint(f.await("b.eu", protocol.StateBlocked).Problems), `user "copy": its secret is shared with env "prod"`)
	f.want(3, "plan", "b.eu")
	dev.wantLogins("only_b")
	if held := toJSON(must(dev.recipient().Open(dev.bundle(), bundle.ToApply))); strings.Contains(held, "SCRAM") {
		t.Errorf("dev holds %s", held)
	}

	t.Log("An override shares it for good, and blocks neither.")
	f.want(0, "override", "b.eu", "--policy", "builtin.shared_secrets", "--reason", "one monitoring login")
	f.repo.Commit(map[string]string{"a.sls": withVerifier("app", "more"), "b.sls": withVerifier("copy", "more")})
	f.want(0, "apply", "*")
	prod.wantLogins("app more")
	dev.wantLogins("copy more")
}

func TestFindingsBlockOnlyOnceAClusterLeavesObserve(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["fleet.yaml"], files["a.sls"] = "clusters: {a: {env: prod, mode: observe}}", "pgpillar: {users: {boss: {superuser: yes}}}"
	f := startFleet(t, files)
	a := f.enrol("a", "pg.1", testbed.StartPostgres(t))
	a.start()
	f.await("a", protocol.StateDrifted)
	f.want(0, "plan", "a").Says(t, "it has superuser", "once the cluster leaves observe mode")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {env: prod}}"})
	f.want(3, "apply", "a").Says(t, "it has superuser")
	a.wantLogins("")
}

func TestApproveSignsNothingUnseen(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	c.repo.CommitSigned(c.kim, billing("billing_app: {}"))
	seen := c.reads("sam", "prod")
	c.as("sam", 1, "approve", "prod", "--yes").Says(t, "nothing was approved")
	c.as("sam", 1, "approve", "prod", "--format", "json").Says(t, "nothing was approved")
	c.as("sam", 1, "approve", "prod", "--content", "").Says(t, "at least its first 8")
	c.as("sam", 1, "approve", "prod", "--content", seen[3][:1]).Says(t, "at least its first 8")
	c.repo.CommitSigned(c.kim, billing("billing_app: {createdb: yes}"))
	c.as("sam", 1, seen...).Says(t, "stale")
	if given := c.events(func(e audit.Event) bool { return e.Type == audit.Approved }); len(given) > 0 {
		t.Errorf("approved: %+v", given)
	}
	prod.wantLogins("")
}

func TestAPlatformOfOneDoesNotApproveWhatItVouchedFor(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	open := billing("billing_app: {}")
	open["fleet.yaml"] = strings.Replace(companyFleet, "[champion, sre, security]", "[]", 1)
	c.repo.Commit(open)
	c.as("pat", 1, "override", "prod", "--author", "kim", "--reason", "it was not me").Says(t, "whoever vouches cannot approve")
	c.want(3, "apply", "prod")
	prod.wantLogins("")

	t.Log("The rules can still be changed, if an admin vouches.")
	c.want(0, "override", "prod", "--author", "kim", "--reason", "confirmed on a call")
	c.approves("pat", 0, "--rules").Says(t, "The rules are accepted")
	c.await("prod", protocol.StateConverged)
	prod.wantLogins("billing_app")
}

func TestALeaseOnAnotherTeamsRoleWaitsForItsChampion(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.repo.Commit(map[string]string{
		"fleet.yaml":             strings.Replace(companyFleet, "[champion, sre, security]", "[]", 1),
		"teams/billing/prod.sls": "pgpillar: {groups: {billing_owner: {}}}", "teams/hr/prod.sls": users("hr_hal"),
	})
	c.start()
	prod := c.addNode("prod")
	const isMember = "SELECT pg_has_role('hr_hal', 'billing_owner', 'member')"
	c.as("hal", 3, "access", "grant", "prod", "hr_hal", "--role", "billing_owner", "--for", "90d", "--reason", "a look").Says(t, "champion of billing (kim or lee)")
	c.approves("sam", 1, "prod", "--lease", "hr_hal").Says(t, "sam can fill none")
	awaitSQL(t, prod.Postgres, isMember, "f")
	c.approves("lee", 0, "prod", "--lease", "hr_hal")
	awaitSQL(t, prod.Postgres, isMember, "t")
	wantIn(t, toJSON(c.lastEvent(audit.Leased)), `"approvers":["lee"]`)
}

func TestCheckAndDoctorNameASeatThatNobodyCanFill(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.repo.Commit(map[string]string{"fleet.yaml": strings.Replace(companyFleet, "sre: [sam]", "sre: [smm]", 1)})
	cli.Want(t, 0, "check", "--pillar", c.repo.Dir).Says(t, `fleet.yaml:6: approver group "sre": "smm" is not under people`, `did you mean "sam"?`)
	c.start()
	for _, person := range []string{"sam", "sol", "kim", "lee", "hal", "pat"} {
		c.config(person)
	}
	report := cli.Run(t, "doctor", "--config", c.path("operator.yaml"))
	report.Says(t, `"smm" has no operator's key`, `nobody can fill the seat "sre"`)
	if strings.Count(report.String(), "nobody can fill") != 1 || strings.Count(report.String(), "has no operator's key") != 1 {
		t.Errorf("doctor warns of more:\n%s", report)
	}
}

func TestAPlanOfWhatIsNotPushedSaysSo(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	f.addNode("a")
	checkout := testbed.NewGitRepo(t)
	checkout.Git("pull", "-q", f.repo.Dir)
	checkout.Git("switch", "-qc", "wish")
	checkout.Git("push", "-q", f.repo.Dir, "wish")
	checkout.Commit(map[string]string{"a.sls": users("only_a", "wished")})
	plan := func(dir, rev string, code int, says string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "pgpillar", "plan", "a", "--rev", rev, "--config", f.path("operator.yaml"))
		cmd.Dir = dir
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), says) {
			t.Errorf("--rev %s: want exit %d and %q, have %s and:\n%s", rev, code, says, cmd.ProcessState, out)
		}
	}
	plan(checkout.Dir, "HEAD", 1, "push it first")
	plan(checkout.Dir, "wish", 1, "push it first")
	plan(t.TempDir(), "HEAD", 1, "git finds none in this folder")
	plan(t.TempDir(), "wish", 0, "No changes")
	checkout.Git("push", "-q", f.repo.Dir, "wish")
	plan(checkout.Dir, "HEAD", 0, "user.wished")
	plan(checkout.Dir, "wish", 0, "user.wished")
}
