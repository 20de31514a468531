package test

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func withPassword(user, block string) string {
	return "#!yaml|gpg\npgpillar:\n  users:\n    " + user + ":\n      password: |\n        " + strings.ReplaceAll(strings.TrimSpace(block), "\n", "\n        ") + "\n"
}

func TestABadCommitChangesNothingAndHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a, b := f.addNode("a"), f.addNode("b.eu")
	good := f.status("a").Commit

	logins := []string{"only_b"}
	for i, bad := range []struct {
		sls   string
		state protocol.State
		says  []string
	}{
		{"pgpillar:\n  users:\n    new: {}\n   broken: [\n", protocol.StateRefused, []string{"a.sls:4"}},
		{"pgpillar:\n  users:\n    new: {memberof: x}\n", protocol.StateRefused, []string{"a.sls:3", `did you mean "member_of"`}},
		{withPassword("new", testbed.NewGPGKey(t, "cv25519").Encrypt("for another key")), protocol.StateRefused, []string{"a.sls:5", "key"}},
		{"pgpillar:\n  users:\n    new: {password: in-the-clear}\n", protocol.StateBlocked, []string{"a.sls:3", "plain-text"}},
		{"", protocol.StateBlocked, []string{"brake"}},
	} {
		logins = append(logins, fmt.Sprint("step", i))
		commit := f.repo.Commit(map[string]string{"a.sls": bad.sls, "b.sls": users(logins...)})
		if status := f.await("a", bad.state); status.Commit != good {
			t.Errorf("the commit in force is %s, want %s", status.Commit, good)
		}
		f.glance().Says(t, bad.says...)
		f.want(map[protocol.State]int{protocol.StateRefused: 1, protocol.StateBlocked: 3}[bad.state], "apply", "a").Says(t, bad.says...)
		f.await("b.eu", protocol.StateConverged)
		a.wantLogins("only_a")
		b.wantLogins(strings.Join(logins, " "))

		refusals := f.events(func(e audit.Event) bool { return e.Type == audit.ReleaseRefused && e.Data.Commit == commit })
		if len(refusals) != 1 || refusals[0].Data.Cluster != "a" {
			t.Errorf("want one refusal for cluster a, have %+v", refusals)
		}
	}
}

func TestTheLastGoodStateOutlivesARestartAndReachesANewNode(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: [\n", "a.sls": users("never")})
	f.await("a", protocol.StateRefused)
	f.glance().Says(t, "fleet.yaml:")
	f.master.Stop()
	a.agent.Stop()
	a.SQL("postgres", "DROP ROLE only_a")

	f.start()
	f.enrol("a", "new", a.Postgres).start()
	awaitSQL(t, a.Postgres, loginsQuery, "only_a")

	// Without fleet.yaml, every cluster would be enforced as env dev.
	f.repo.Git("rm", "-q", "fleet.yaml")
	f.repo.Commit(nil)
	wantIn(t, strings.Join(f.await("a", protocol.StateRefused).Problems, "\n"), "fleet.yaml: the file is gone")
	a.wantLogins("only_a")
}

func TestRewrittenHistoryWaitsForAnOverride(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a, b := f.addNode("a"), f.addNode("b.eu")
	f.want(1, "override", "*", "--history", "--reason", "too early").Says(t, "nothing to override")

	testbed.WriteFile(t, f.repo.Dir+"/a.sls", users("only_a", "rewritten"))
	f.repo.Git("commit", "-qa", "--amend", "--no-edit")
	f.awaitEvent(audit.ReleaseRefused, "rewritten")
	f.master.Stop()
	f.start()
	testbed.Eventually(t, func() error { return errors.Join(ready(a.http), ready(b.http)) })
	f.glance().Says(t, "blocked", "override '*' --history")
	f.want(3, "apply", "a")
	f.want(3, "plan", "a").Says(t, "user.rewritten")
	f.want(1, "override", "a", "--history", "--reason", "one of two").Says(t, "all or none")
	a.wantLogins("only_a")

	f.want(0, "override", "*", "--history", "--reason", "a file was removed")
	a.wantLogins("only_a rewritten")
	if data := f.awaitEvent(audit.Overridden, "history").Data; data.Reason != "a file was removed" || data.Actor != "operator/admin" {
		t.Errorf("the override is recorded as %+v", data)
	}
}

func TestTheBrakeHoldsUntilItIsOverriddenAndOnlyThatOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoClusters())
	f.configure("\ngpg:", "\nbrake: 1\ngpg:")
	f.repo.Commit(map[string]string{"a.sls": users("u1", "u2", "u3", "u4", "u5")})
	f.start()
	a := f.addNode("a")

	f.repo.Commit(map[string]string{"a.sls": users("u1", "u2", "u3")})
	f.await("a", protocol.StateBlocked)
	a.wantLogins("u1 u2 u3 u4 u5")
	f.want(0, "override", "a", "--brake", "--reason", "both have left")
	a.wantLogins("u1 u2 u3")
	f.await("a", protocol.StateConverged)
	overrides := f.events(func(e audit.Event) bool { return e.Type == audit.Overridden })
	if len(overrides) != 1 || overrides[0].Data.Reason != "both have left" {
		t.Errorf("the overrides on record are %+v", overrides)
	}

	f.repo.Commit(map[string]string{"a.sls": users("u1")})
	f.await("a", protocol.StateBlocked)
	a.wantLogins("u1 u2 u3")
}

func TestOnlyAnAuthenticatedWebhookCausesAFetch(t *testing.T) {
	t.Parallel()
	const token, body = "hook-secret", `{"ref": "refs/heads/main"}`
	f := newFleet(t, twoClusters())
	testbed.WriteFile(t, f.path("webhook-secret"), "\ufeff"+token+"\r\n")
	f.configure("# webhook_secret_file", "webhook_secret_file")
	f.configure("poll_interval: 100ms", "poll_interval: 1h")
	f.start()
	post := func(header, value string) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, f.http+"/webhook", strings.NewReader(body))
		request.Header.Set(header, value)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}

	signature := hmac.New(sha256.New, []byte(token))
	signature.Write([]byte(body))
	proofs := map[string]string{
		"X-Hub-Signature-256": fmt.Sprintf("sha256=%x", signature.Sum(nil)),
		"X-Gitlab-Token":      token,
		"Authorization":       "Bearer " + token,
	}
	for header, proof := range proofs {
		f.repo.Commit(nil)
		codes := []int{post(header, ""), post(header, proof+"0"), post(header, proof)}
		if !slices.Equal(codes, []int{http.StatusUnauthorized, http.StatusUnauthorized, http.StatusAccepted}) {
			t.Errorf("%s: the answers are %v", header, codes)
		}
		f.await("a", protocol.StateUnreachable)
	}
	wantIn(t, mustGet(t, f.http+"/metrics"), `pgpillar_master_git_fetches_total{outcome="succeeded"} 4`)
}
