package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// chat stands in for Slack.
type chat struct {
	mu    sync.Mutex
	texts []string
}

func (c *chat) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var message struct{ Text string }
	_ = json.Unmarshal(body, &message)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.texts = append(c.texts, message.Text)
}

// await waits for a message that has all the parts, and counts those that do.
func (c *chat) await(t *testing.T, parts ...string) (count int) {
	t.Helper()
	testbed.Eventually(t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		count = len(slices.DeleteFunc(slices.Clone(c.texts), func(text string) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
		}))
		if count == 0 {
			return fmt.Errorf("no message has %q: %q", parts, c.texts)
		}
		return nil
	})
	return count
}

func (c *company) commitAs(key testbed.SigningKey, message string, files map[string]string) string {
	cli.WriteTree(c.t, c.repo.Dir, files)
	c.repo.Git("add", "-A")
	c.repo.GitSigning(key, "commit", "-qS", "-m", message)
	return c.repo.Git("rev-parse", "HEAD")
}

// contentOf waits until prod has looked at the latest commit, and finds a change of a team.
func (c *company) contentOf(team string, removal bool) string {
	c.t.Helper()
	c.want(3, "apply", "prod")
	for _, change := range c.status("prod").Changes {
		if change.Team == team && change.Revocation == removal {
			return change.Content
		}
	}
	c.t.Fatalf("no change of %s waits:\n%s", team, c.glance())
	return ""
}

func (c *company) signs(content string, people ...string) {
	c.t.Helper()
	for _, person := range people {
		c.as(person, 0, "approve", "prod", "--content", content, "--reason", "fine by "+person)
	}
}

const billingAccess = `pgpillar:
  groups: {billing_ro: {}}
  databases: {billing: {schemas: {app: {}}}}
  grants: {billing_reads: {to: billing_ro, database: billing, schemas: app, access: read}}
  users:
`

func threeTeams(t *testing.T) (*company, *node, *chat) {
	t.Helper()
	c, messages := newCompany(t), &chat{}
	server := httptest.NewServer(messages)
	t.Cleanup(server.Close)
	testbed.WriteFile(t, c.path("chat-url"), server.URL+"\n")
	c.configure("(?m)^poll_interval", "notify: [{on: [waiting, rejected, applied], url_file: chat-url, format: slack, clusters: 'G@env:prod'}]\npoll_interval")
	c.repo.Commit(map[string]string{"fleet.yaml": strings.NewReplacer(
		"approvers:", "  shop: {files: \"teams/shop/**\", names: [shop, \"shop_*\"], champions: [sue]}\napprovers:",
		"security]}", "security], revocations: [champion], ticket: '[A-Z]+-[0-9]+'}").Replace(companyFleet)})
	c.start()
	prod := c.addNode("prod")
	c.commitAs(c.kim, "OPS-1 Start", map[string]string{"teams/billing/prod.sls": billingAccess + "    billing_app: {}\n", "teams/shop/prod.sls": users("shop_app", "shop_leaver")})
	c.signs(c.contentOf("billing", false), "sam", "sol", "lee")
	c.signs(c.contentOf("shop", false), "sam", "sol", "sue")
	prod.SQL("billing", "CREATE TABLE app.a (); CREATE TABLE app.b ()")
	c.want(0, "apply", "prod")
	return c, prod, messages
}

func TestThreeTeamsShareAClusterAndNoneWaitsForAnother(t *testing.T) {
	t.Parallel()
	c, prod, messages := threeTeams(t)

	t.Log("Billing's change gets two of its three approvals.")
	made := c.commitAs(c.kim, "BILL-7 Let @channel read", map[string]string{"teams/billing/prod.sls": billingAccess + "    billing_app: {member_of: billing_ro}\n"})
	billing := c.contentOf("billing", false)
	messages.await(t, "waits for approval", "BILL-7 Let @\u200bchannel read", "security (sol)", "`pgpillar approve prod`")
	c.as("sam", 0, "approve").Says(t, "prod, change by team billing", "BILL-7", "--content "+billing[:16])
	c.as("sam", 1, "approve", "prod").Says(t, "BILL-7 Let @channel read", "teams/billing/prod.sls", "billing_app gains SELECT on 2 tables in billing.app, through billing_ro")
	c.signs(billing, "sam", "lee")
	c.as("sam", 0, "approve").Says(t, "Nothing waits for sam")

	t.Log("Another team commits, is rejected, and the master restarts. A leaver goes with one approval.")
	c.commitAs(c.lee, "HR-2 Add a user", map[string]string{"teams/hr/prod.sls": users("hr_app")})
	c.as("sol", 0, "reject", "prod", "--content", c.contentOf("hr", false), "--reason", "not this week")
	messages.await(t, "rejected", "sol: not this week")
	c.master.Stop()
	c.start()
	c.await("prod", protocol.StateBlocked)
	c.commitAs(c.lee, "SHOP-3 Remove a leaver", map[string]string{"teams/shop/prod.sls": users("shop_app")})
	c.signs(c.contentOf("shop", true), "sue")
	prod.wantLogins("billing_app shop_app")

	t.Log("Billing's approvals have outlived all that, and the record names its commit.")
	c.signs(billing, "sol")
	awaitSQL(t, prod.Postgres, "SELECT pg_has_role('billing_app', 'billing_ro', 'member')", "t")
	prod.wantLogins("billing_app shop_app")
	grant := c.awaitEvent(audit.StatementExecuted, `GRANT "billing_ro" TO "billing_app"`).Data
	if have := fmt.Sprint(grant.Commit, grant.Actor, grant.Ticket, grant.Authors, grant.Approvers, grant.Reasons["sol"]); have != made+"masterBILL-7[kim] [lee sam sol]fine by sol" {
		t.Errorf("the grant is credited to %s", have)
	}
	c.want(0, "history", "prod", made[:8]).Says(t, "BILL-7 Let @channel read", "approved by sol: fine by sol", `GRANT "billing_ro"`)
	c.want(0, "access", "who-can", "prod", "billing", "app.a").Says(t, made[:8]+" for BILL-7")
	messages.await(t, "is applied", "BILL-7")
	if count := messages.await(t, "waits for approval", "BILL-7"); count != 1 {
		t.Errorf("billing's change was announced %d times", count)
	}
}

func TestADeveloperPlansOwnFilesAndLearnsHowToConnect(t *testing.T) {
	t.Parallel()
	c, prod, _ := threeTeams(t)
	cli.WriteTree(t, c.repo.Dir, map[string]string{"teams/billing/prod.sls": billingAccess + "    billing_app: {}\n    billing_new: {member_of: billing_ro, password: {generate: true}}\n"})
	c.as("kim", 0, "plan", "prod", "--pillar", c.repo.Dir).Says(t, "+ user.billing_new (create)", "billing_new gains SELECT on 2 tables", "secrets are not read")
	c.as("kim", 0, "plan", "prod", "--pillar", c.repo.Dir, "--format", "json").Says(t, `"access_changes":[{"role":"billing_new","action":"gains"`)
	c.as("kim", 1, "plan", "prod", "--pillar", t.TempDir()).Says(t, "has no top.sls")
	prod.wantLogins("billing_app shop_app shop_leaver")

	t.Log("A file with the wrong names gets one line for each, with the fix.")
	cli.WriteTree(t, c.repo.Dir, map[string]string{"teams/shop/prod.sls": `pgpillar:
  groups: {readers: {}}
  users: {orders_app: {password: {generate: true}, member_of: readers}}
  databases: {orders: {owner: orders_app, schemas: {app: {owner: orders_app}}}}
  grants: {reads: {to: readers, database: orders, schemas: app, access: read}}
`})
	if lines := c.as("kim", 3, "plan", "prod", "--pillar", c.repo.Dir).Stderr; strings.Count(lines, "blocked:") != 3 || strings.Count(lines, "name it shop or shop_*") != 3 {
		t.Errorf("the developer is told:\n%s", lines)
	}
	c.repo.Git("checkout", "-q", ".")

	t.Log("A lease shows what it gives, and can be rejected.")
	c.want(3, "access", "grant", "prod", "billing_app", "--role", "billing_ro", "--for", "1h", "--reason", "no ticket").Says(t, "needs a ticket")
	c.want(3, "access", "grant", "prod", "billing_app", "--role", "billing_ro", "--for", "1h", "--reason", "INC-9")
	wantIn(t, mustGet(t, c.http+"/metrics"), "pgpillar_master_leases_waiting 1")
	c.as("sam", 0, "approve").Says(t, "pgpillar approve prod --lease billing_app")
	c.as("sam", 1, "approve", "prod", "--lease", "billing_app").Says(t, "billing_app gains SELECT on 2 tables")
	c.as("sam", 0, "reject", "prod", "--lease", "billing_app", "--content", c.status("prod").Requests[0].Approval.Content, "--reason", "no")
	wantIn(t, mustGet(t, c.http+"/metrics"), "pgpillar_master_leases_waiting 0")

	c.as("kim", 0, "connection", "prod", "billing_app").Says(t, "Port:     "+prod.SQL("postgres", "SHOW port"), "pgpillar sets none")
	c.as("kim", 1, "connection", "prod", "billing_ap").Says(t, `no user "billing_ap"`)
	cli.Want(t, 0, "__complete", "status", "--config", c.config("kim"), "p").Says(t, "prod\n")
}

func TestACommitGetsOneStatusForEachEnvironment(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "gitlab"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := newCompany(t)
			forge := c.addForge(kind, true)
			c.start()
			c.addNode("prod")
			c.await("prod", protocol.StateConverged)
			commit := c.commitAs(c.kim, "Add a user", billing("billing_app: {}"))
			shows := func(description string) {
				testbed.Eventually(t, func() error {
					if have := forge.Statuses(commit); !slices.Contains(have, description) {
						return fmt.Errorf("want %q, have %q", description, have)
					}
					return nil
				})
			}
			shows("prod: waiting for champion of billing, security, sre")
			c.approve("sam", "lee")
			shows("prod: waiting for security")
			c.approve("sol")
			shows("prod: applied")
			if have := forge.Statuses(commit); len(slices.Compact(slices.Sorted(slices.Values(have)))) != len(have) {
				t.Errorf("a status was sent twice: %q", have)
			}
		})
	}
}

func TestTheWorkedExamplePassesItsOwnRules(t *testing.T) {
	t.Parallel()
	if result := cli.Want(t, 0, "check", "--pillar", "../docs/example"); result.Stderr != "" {
		t.Errorf("check says:\n%s", result)
	}
	cli.Want(t, 0, "render", "main-prod", "--pillar", "../docs/example").Says(t, "shop_reports", "billing_app", "hr_app")
}
