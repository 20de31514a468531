package test

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func (f *fleet) token(cluster string, flags ...string) string {
	f.t.Helper()
	return f.want(0, append([]string{"key", "token", cluster}, flags...)...).Stdout
}

// join runs `pgpillar-agent join` in dir, with the token on standard input.
func (f *fleet) join(code int, dir, token string, flags ...string) cli.Result {
	f.t.Helper()
	cmd := exec.Command("pgpillar-agent", append([]string{"join", "--config", filepath.Join(dir, "agent.yaml"), "--state-dir", dir}, flags...)...)
	cmd.Stdin = strings.NewReader(token)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		f.t.Fatalf("join: exit %d, want %d:\n%s", cmd.ProcessState.ExitCode(), code, out)
	}
	return cli.Result{Stdout: string(out)}
}

// joinNode has a new server join the cluster a, and starts its agent.
func (f *fleet) joinNode(token string) *node {
	f.t.Helper()
	n := &node{Postgres: testbed.StartPostgres(f.t), t: f.t, dir: f.t.TempDir()}
	f.join(0, n.dir, token, "--standalone", "--name", "pg.1", "--dsn", n.DSN("postgres"))
	n.configure("standalone: true", "standalone: true\nhttp: {listen: '127.0.0.1:0'}")
	n.start()
	return n
}

func (f *fleet) keys(pattern string) []enrolment.Key {
	f.t.Helper()
	return decodeLines[struct{ Keys []enrolment.Key }](f.t, f.want(0, "key", "list", pattern, "--format", "json").Stdout)[0].Keys
}

func (f *fleet) wantKeys(pattern, want string) {
	f.t.Helper()
	var got []string
	for _, key := range f.keys(pattern) {
		got = append(got, key.Identity.Name+" "+string(key.State))
	}
	if strings.Join(got, ", ") != want {
		f.t.Errorf("the keys are %q, want %q", got, want)
	}
}

func TestANodeJoinsAndWaitsUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	token := f.token("a")
	a := f.joinNode(token)
	awaitLog(t, a.agent, "whether this key is accepted")
	fingerprint := f.keys("agent/*")[0].Fingerprint
	f.join(0, a.dir, token).Says(t, "agent/a/pg.1 is pending", fingerprint)
	f.join(1, a.dir, token, "--dsn", "dbname=other").Says(t, "never written over")
	f.join(1, a.dir, f.token("b.eu")).Says(t, "has joined as agent/a/pg.1")

	f.want(1, "key", "accept", "*/a/*").Says(t, fingerprint[:32], "--yes")
	f.want(1, "key", "accept", "agent/a/pg.1", "--fingerprint", strings.Repeat("0", 16)).Says(t, "no key with that fingerprint")
	f.want(1, "key", "accept", "agent/a/pg.1", "--fingerprint", "").Says(t, "at least 16")
	a.wantLogins("")
	f.want(0, "key", "accept", "*/a/*", "--fingerprint", fingerprint[:16]).Says(t, "agent/a/pg.1 is accepted")
	f.await("a", protocol.StateConverged)
	a.wantLogins("only_a")
	f.awaitEvent(audit.KeyRenewed, fingerprint)

	t.Log("A second key for the name is flagged, even with a token that accepts.")
	rebuilt, eager := t.TempDir(), f.token("a", "--accept")
	f.join(1, rebuilt, eager, "--standalone", "--name", "pg.1").Says(t, "has another key")
	f.wantKeys("agent/*", "pg.1 accepted, pg.1 denied")
	f.want(0, "key", "list").Says(t, "warning: a second key was presented for agent/a/pg.1")
	if event := f.awaitEvent(audit.KeyRequested, "second key"); event.Data.Outcome != audit.Refused {
		t.Errorf("the event is %+v", event)
	}
	f.want(1, "key", "accept", "agent/a/pg.1", "--fingerprint", f.keys("agent/*")[1].Fingerprint).Says(t, "has a key already")

	f.want(1, "key", "delete", "agent/a/pg.1").Says(t, "--fingerprint for one")
	f.want(0, "key", "delete", "agent/a/pg.1", "--yes")
	testbed.Eventually(t, func() error {
		if ready(a.http) == nil {
			return errors.New("the deleted agent is still connected")
		}
		return nil
	})
	f.join(1, a.dir, eager).Says(t, "does not accept this token")
	f.join(0, rebuilt, "\uFEFF"+f.token("a", "--accept"), "--standalone", "--name", "pg.1").Says(t, "is accepted")

	t.Log("Neither a replaced key nor a deleted admin's token gives more than was meant.")
	kim := f.issue("operator/kim", "--role", "admin", "--valid-for", "1h")
	kims := cli.Want(t, 0, "key", "token", "a", "--config", filepath.Join(kim, "operator.yaml")).Stdout
	f.want(1, "key", "issue", "operator/kim", "--replace", "--out", kim).Says(t, "give --valid-for again")
	if f.issue("operator/kim", "--replace", "--valid-for", "1h"); f.keys("operator/kim")[0].Role != enrolment.RoleAdmin {
		t.Error("the replaced key has another role")
	}
	f.want(0, "key", "delete", "operator/kim")
	f.join(1, t.TempDir(), kims, "--standalone").Says(t, "does not accept this token")
	if logs := f.master.Log() + f.want(0, "audit", "list", "--format", "json").Stdout; strings.Contains(logs, strings.TrimSpace(token)[200:240]) {
		t.Error("the token is on the record")
	}
}

func TestATokenOnlyAsksToJoinItsCluster(t *testing.T) {
	t.Parallel()
	f, foreign := startFleet(t, twoClusters()), startFleet(t, twoClusters())
	token := f.token("a", "--nodes", "2")
	patroni := func(scope, name string) string {
		return testbed.WriteFile(t, filepath.Join(t.TempDir(), "patroni.yml"),
			fmt.Sprintf("{scope: %s, name: %s, restapi: {listen: '127.0.0.1:1'}, postgresql: {listen: '127.0.0.1:1'}}", scope, name))
	}
	f.join(1, t.TempDir(), token, "--patroni", patroni("b.eu", "n1")).Says(t, `scope is "b.eu"`)
	citus, untouched := patroni("a", "n1, citus: {group: 1, database: citus}"), t.TempDir()
	f.join(1, untouched, token, "--patroni", citus).Says(t, "Citus formation, which pgpillar does not support")
	if written := must(filepath.Glob(untouched + "/*")); len(written) > 0 {
		t.Errorf("a refused join wrote %q", written)
	}
	f.join(1, t.TempDir(), token[:100], "--standalone").Says(t, "not a whole join token")
	f.join(1, t.TempDir(), token, "--standalone", "--name", "x/y").Says(t, "identity")
	f.join(1, t.TempDir(), token, "--standalone", "--dsn", "password=x").Says(t, "no password")
	first := t.TempDir()
	testbed.WriteFile(t, filepath.Join(first, "agent.yaml"), "\uFEFF# As a package leaves it.\n")
	f.join(0, first, token, "--patroni", patroni("a", "n1")).Says(t, "agent/a/n1 is pending")
	f.join(0, t.TempDir(), token, "--patroni", patroni("a", "n2"))
	f.join(1, t.TempDir(), token, "--patroni", patroni("a", "n3")).Says(t, "used up")

	f.want(0, "key", "reject", "agent/a/n1")
	f.join(1, first, token).Says(t, "was rejected")
	f.master.Stop()
	f.start()
	f.want(0, "key", "accept", "*", "--yes")
	f.wantKeys("agent/*", "n1 rejected, n2 accepted")
	if _, err := f.dialAs(first); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the rejected key gets %v", err)
	}

	parsed, _, err := enrolment.ParseJoinToken(token)
	if err != nil {
		t.Fatal(err)
	}
	bearer := must(f.dial(tokenCertificate(parsed)))
	up, _ := subjectsOf(f.keys("join/*")[0].Identity.String())
	asNode, toNode := subjectsOf("agent/a/n2")
	for _, subject := range []string{up + "status", up + "renew", up + "inbox.x", asNode + "pull"} {
		bearer.send(&nats.Msg{Subject: subject})
		bearer.awaitDenial("Publish", subject)
	}
	bearer.listen(toNode + ">")
	bearer.awaitDenial("Subscription", toNode+">")

	if limit := bearer.MaxPayload(); limit != 4<<10 {
		t.Errorf("the broker takes %d bytes from a token's holder", limit)
	}

	parsed.Master = foreign.url()
	f.join(1, t.TempDir(), must(parsed.Reveal()), "--standalone").Says(t, "that the token pins")
	f.want(0, "key", "delete", "join/*", "--yes")
	awaitClosed(t, bearer)
	f.join(1, t.TempDir(), token, "--standalone").Says(t, "does not accept this token")
	f.join(1, t.TempDir(), f.token("a", "--valid-for", "1ns"), "--standalone").Says(t, "expired")
	f.want(1, "key", "token", "a", "--nodes", "101").Says(t, "1 to 100")
}
