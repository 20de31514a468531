package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const companyFleet = `
clusters: {dev: {env: dev}, prod: {env: prod}}
teams:
  billing: {files: "teams/billing/**", names: [billing, "billing_*"], champions: [kim, lee]}
  hr: {files: "teams/hr/**", names: [hr, "hr_*"], champions: [hal]}
approvers: {sre: [sam], security: [sol], platform: [pat]}
people:
  kim: {github: kim-r, gitlab: kim-r, signing_keys: keys/kim.asc}
  lee: {github: lee-r, gitlab: lee-r, signing_keys: keys/lee.pub}
  sam: {github: sam-r, gitlab: sam-r}
  sol: {github: sol-r, gitlab: sol-r}
  pat: {github: pat-r, gitlab: pat-r}
environments:
  prod: {approvals: [champion, sre, security]}
`

// company is a fleet whose prod cluster needs three approvals. Its pillar starts out empty.
type company struct {
	*fleet
	kim, lee  testbed.SigningKey
	operators map[string]string
}

func newCompany(t *testing.T) *company {
	t.Helper()
	kim, lee := testbed.NewGPGKey(t, "cv25519"), testbed.NewSSHKey(t, "ed25519")
	f := newFleet(t, map[string]string{
		"fleet.yaml": companyFleet, "keys/kim.asc": kim.PublicArmored, "keys/lee.pub": lee.Public,
		"top.sls":                "base:\n  dev: ['teams.*.dev']\n  prod: ['teams.*.prod']\n",
		"teams/billing/dev.sls":  "",
		"teams/billing/prod.sls": "",
	})
	// The tests switch branches.
	f.configure(`branch: ""`, "branch: main")
	return &company{f, kim, lee, map[string]string{}}
}

func (c *company) config(person string) string {
	if c.operators[person] == "" {
		c.operators[person] = filepath.Join(c.issue("operator/"+person), "operator.yaml")
	}
	return c.operators[person]
}

func (c *company) as(person string, code int, args ...string) cli.Result {
	c.t.Helper()
	return cli.Want(c.t, code, append(args, "--config", c.config(person))...)
}

// reads runs approve with no terminal, which shows what waits and signs nothing. It returns the command that would sign.
func (c *company) reads(person string, args ...string) []string {
	c.t.Helper()
	args = append([]string{"approve"}, args...)
	refusal := c.as(person, 1, args...)
	id := regexp.MustCompile(`nothing was approved.* --content ([0-9a-f]+)`).FindStringSubmatch(refusal.Stderr)
	if id == nil {
		c.t.Fatalf("approve names no content:\n%s", refusal)
	}
	return append(args, "--content", id[1])
}

// approves reads what waits, and approves that.
func (c *company) approves(person string, code int, args ...string) cli.Result {
	c.t.Helper()
	return c.as(person, code, c.reads(person, args...)...)
}

func (c *company) approve(people ...string) {
	c.t.Helper()
	for _, person := range people {
		c.approves(person, 0, "prod").Says(c.t, "Your approval for prod is recorded")
	}
}

// waits holds that prod waits at the head, and returns its seats.
func (c *company) waits() string {
	c.t.Helper()
	c.want(3, "apply", "prod")
	return fmt.Sprint(c.await("prod", protocol.StateWaiting).Approval.Seats)
}

// billing is the team's file for prod, with users of the given definitions.
func billing(users ...string) map[string]string {
	return map[string]string{"teams/billing/prod.sls": "pgpillar:\n  users:\n    " + strings.Join(users, "\n    ") + "\n"}
}

func (c *company) lastEvent(kind audit.Type) audit.Data {
	c.t.Helper()
	return c.awaitEvent(kind, "").Data
}

// addForge must be called before the master starts.
func (c *company) addForge(kind string, commitStatus bool) *testbed.Forge {
	forge := testbed.NewForge(c.t, kind, c.repo)
	c.configure("(?m)^poll_interval", fmt.Sprintf("forge: {kind: %s, url: %q, project: %q, token_file: %q, commit_status: %t}\npoll_interval",
		kind, forge.URL, forge.Project, forge.TokenFile, commitStatus))
	return forge
}
