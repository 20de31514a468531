package recipes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	prod    = "shop-prod"
	staging = "shop-staging"
	// Neither env is dev, so the built-in rules run.
	fleet = "clusters:\n  " + prod + ": {env: prod}\n  " + staging + ": {env: staging}\n"

	exitBlocked = 3
)

// cluster is a server with a pillar of its own, and the Vault that holds its passwords.
type cluster struct {
	*testbed.Postgres
	t            *testing.T
	name, pillar string
	vault        *testbed.Vault
}

// startProd starts a server, and applies the app at the top of the page.
func startProd(t *testing.T, settings ...string) *cluster {
	t.Helper()
	c := newCluster(t, prod, testbed.StartPostgres(t, settings...), testbed.StartVault(t))
	c.apply()
	return c
}

// newCluster writes a pillar with the app at the top of the page, and applies nothing.
func newCluster(t *testing.T, name string, server *testbed.Postgres, vault *testbed.Vault) *cluster {
	t.Helper()
	c := &cluster{server, t, name, t.TempDir(), vault}
	c.write(file{"fleet.yaml", fleet}, readRecipe(t, "Recipes").nextFile())
	return c
}

func (c *cluster) write(files ...file) {
	c.t.Helper()
	for _, f := range files {
		testbed.WriteFile(c.t, filepath.Join(c.pillar, f.name), f.text)
	}
}

func (c *cluster) remove(name string) {
	c.t.Helper()
	must(c.t, os.Remove(filepath.Join(c.pillar, name)))
}

// pgpillar lists the pillar's files in top.sls, runs a command on the server, and wants the exit code.
func (c *cluster) pgpillar(code int, command string, flags ...string) cli.Result {
	c.t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.pillar, "*.sls"))
	must(c.t, err)
	top := "base:\n  '*':\n"
	for _, path := range paths {
		if name := strings.TrimSuffix(filepath.Base(path), ".sls"); name != "top" {
			top += "    - " + name + "\n"
		}
	}
	c.write(file{"top.sls", top})

	result := cli.RunProgram(c.t, "env", append([]string{"VAULT_ADDR=" + c.vault.Address, "VAULT_TOKEN=" + c.vault.Token,
		"pgpillar", command, c.name, "--pillar", c.pillar, "--dsn", c.DSN("postgres")}, flags...)...)
	c.t.Logf("pgpillar %s %s %s\n%s", command, c.name, strings.Join(flags, " "), result)
	if result.Code != code {
		c.t.Fatalf("exit %d, want %d", result.Code, code)
	}
	return result
}

// apply writes files and applies the pillar. With no files, it does what a drift check does.
func (c *cluster) apply(files ...file) cli.Result {
	c.t.Helper()
	c.write(files...)
	return c.pgpillar(0, "apply")
}

func (c *cluster) wantEmptyPlan() {
	c.t.Helper()
	c.pgpillar(0, "plan", "--detailed-exitcode")
}

// wantBlocked writes f, and wants each of rules to block it before a role is created or dropped.
func (c *cluster) wantBlocked(f file, rules ...string) {
	c.t.Helper()
	const roles = "SELECT rolname FROM pg_roles ORDER BY 1"
	before := c.SQL("postgres", roles)
	c.write(f)
	c.pgpillar(exitBlocked, "apply").Says(c.t, rules...)
	if after := c.SQL("postgres", roles); after != before {
		c.t.Fatalf("a blocked apply changed the roles from\n%s\nto\n%s", before, after)
	}
}

// password returns what pgpillar generated for user.
func (c *cluster) password(user string) string {
	c.t.Helper()
	password, _ := c.vault.Get("secret/pdb/" + c.name + "/" + user)["password"].(string)
	if password == "" {
		c.t.Fatalf("Vault has no password of %s", user)
	}
	return password
}

// allowReplication adds the line of pg_hba.conf that a base backup needs.
func (c *cluster) allowReplication() {
	c.t.Helper()
	path := filepath.Join(c.Dir, "data", "pg_hba.conf")
	rules, err := os.ReadFile(path)
	must(c.t, err)
	must(c.t, os.WriteFile(path, append(rules, "local replication all scram-sha-256\n"...), 0o600))
	c.SQL("postgres", "SELECT pg_reload_conf()")
	testbed.Eventually(c.t, func() error {
		return c.as("base_backup", "postgres").command("psql", "-Xw", "-c", "IDENTIFY_SYSTEM", "replication=true").Run()
	})
}
