package test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func toJSON[T any](value T) string { return string(must(json.Marshal(value))) }

func (n *node) recipient() bundle.Recipient {
	return bundle.Recipient{
		Node:   must(mtls.FilesIn(n.dir).Holder()),
		Key:    must(mtls.ReadKey[*ecdh.PrivateKey](filepath.Join(n.dir, "seal-key.pem"))),
		Master: must(mtls.ReadKey[ed25519.PublicKey](filepath.Join(n.dir, "signing.pem"))),
	}
}

func (n *node) bundle() bundle.Sealed {
	return bundle.Sealed(readFile(n.t, filepath.Join(n.dir, "state", "bundle")))
}

func TestAnAgentCannotReceiveAnothersState(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a, b := f.addNode("a"), f.addNode("b.eu")
	asA := must(f.dialAs(a.dir))
	_, downB := subjectsOf("agent/b.eu/pg.1")
	for _, subject := range []string{downB + ">", downB + "apply", "pgpillar.v1.down.agent.*.*.>", ">", "_INBOX.>"} {
		asA.listen(subject)
		asA.awaitDenial("Subscription", subject)
	}
	asA.listen(asA.down + ">")
	f.repo.Commit(map[string]string{"b.sls": users("only_b", "more_b")})
	f.await("b.eu", protocol.StateConverged)

	for _, verb := range []string{"plan", "status", "import", "audit", "apply", "issue-key"} {
		wantIn(t, asA.request(asA.up+verb, asA.down, `{"target": "b.eu"}`), "has the role agent")
	}
	if got := asA.heard(downB); len(got) > 0 {
		t.Errorf("a heard %s", got[0].Subject)
	}
	if _, err := a.recipient().Open(b.bundle(), bundle.ToApply); err == nil {
		t.Error("a's key opens b's bundle")
	}
	if roles := must(a.recipient().Open(a.bundle(), bundle.ToApply)).Desired.Roles; len(roles) != 1 || !roles["only_a"].Login {
		t.Errorf("a's bundle holds %v", roles)
	}
}

func TestAnAgentCannotPublishAsAnother(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a, b := f.enrol("a", "pg.1", testbed.StartPostgres(t)), f.issue("agent/b.eu/pg.1")
	asA, asB, tap := must(f.dialAs(a.dir)), must(f.dialAs(b)), f.tap()
	asA.listen(asA.down + ">")
	asB.listen(asB.down + ">")
	event := audit.New(audit.ClusterSource("b.eu"), audit.StatementExecuted, "claimed", audit.Data{Cluster: "b.eu"})
	event.Sender = "agent/b.eu/pg.1"
	events := toJSON([]audit.Event{event})

	elsewhere := []string{asB.up + "publish", asB.down + "apply", asB.down + "inbox.x", "pgpillar.audit.cluster.b=2eeu", "$KV.pgpillar.master.x"}
	for _, subject := range elsewhere {
		asA.send(&nats.Msg{Subject: subject})
		asA.awaitDenial("Publish", subject)
		asA.send(&nats.Msg{Subject: asA.up + "publish", Reply: subject, Data: []byte(`{"body":` + events + `}`)})
	}
	f.awaitEvent(audit.AccessRefused, "reply subject")
	testbed.Eventually(t, func() error {
		if !bytes.Contains([]byte(mustGet(t, f.http+"/metrics")), []byte("pgpillar_master_access_refused_total 5")) {
			return errors.New("not all five requests have been dropped")
		}
		return nil
	})

	// Under its own subject, its claims are overwritten, and its id does not suppress b's event of the same id.
	wantIn(t, asA.request(asA.up+"publish", asA.down, events), `"body"`)
	tap.awaitMessage(asA.down + "inbox.")
	for _, subject := range elsewhere {
		if got := tap.heard(subject); len(got) > 0 {
			t.Errorf("a message reached %s: %s", subject, got[0].Data)
		}
	}
	for range 2 {
		wantIn(t, asB.request(asB.up+"publish", asB.down, events), `"body"`)
	}
	var stored []string
	for _, e := range f.events(func(e audit.Event) bool { return e.ID == event.ID }) {
		stored = append(stored, e.Source+" "+e.Sender+" "+e.Data.Cluster)
	}
	if want := `["/pgpillar/clusters/a agent/a/pg.1 a","/pgpillar/clusters/b.eu agent/b.eu/pg.1 b.eu"]`; toJSON(stored) != want {
		t.Errorf("stored %s, want %s", toJSON(stored), want)
	}
}

func awaitClosed(t *testing.T, withdrawn *client) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if !withdrawn.IsClosed() {
			return errors.New("the withdrawn certificate is still connected")
		}
		return nil
	})
}

func TestOnlyAnEnrolledCertificateConnects(t *testing.T) {
	t.Parallel()
	f, foreign := startFleet(t, twoClusters()), newFleet(t, twoClusters())
	enrolled := f.issue("agent/a/pg.1")
	connected := must(f.dialAs(enrolled))

	for name, certificates := range map[string][]tls.Certificate{
		"no certificate":              nil,
		"a foreign authority":         foreign.certificate("agent/a/pg.1"),
		"a foreign master":            foreign.certificate("master/FLEET"),
		"a master's name":             f.certificate("master/AUTH"),
		"a name that is not enrolled": f.certificate("agent/a/pg.2"),
		"a second key for a name":     f.certificate("agent/a/pg.1"),
	} {
		if _, err := f.dial(certificates, nats.UserInfo("pgpillar://master/AUTH", "")); err == nil {
			t.Errorf("%s: connected", name)
		}
	}
	f.awaitEvent(audit.AccessRefused, "enrolled for agent/a/pg.2")

	// A user name in the greeting changes nothing about who the client is.
	named := must(f.dialAs(enrolled, nats.UserInfo("pgpillar://master/AUTH", "")))
	named.listen("$SYS.REQ.USER.AUTH")
	named.awaitDenial("Subscription", "$SYS.REQ.USER.AUTH")

	// Nor does a client trust a broker of another authority.
	edit(t, foreign.path("operator.yaml"), `tls://\S+`, f.url())
	foreign.want(1, "status").Says(t, "certificate")

	f.want(1, "key", "issue", "agent/a/pg.1", "--out", t.TempDir()).Says(t, "--replace")
	must(f.dialAs(f.issue("agent/a/pg.1", "--replace")))
	awaitClosed(t, connected)
	if _, err := f.dialAs(enrolled); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the replaced certificate gets %v", err)
	}
}

func TestADeletedKeyIsGoneForGood(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	mistyped := f.issue("agent/typo/pg")
	connected := must(f.dialAs(mistyped))
	f.repo.Commit(map[string]string{"README": "first"})
	f.await("typo", protocol.StateRefused)

	f.want(1, "key", "delete", "operator/admin").Says(t, "cannot be deleted")
	f.want(0, "key", "delete", "agent/typo/pg")
	f.want(1, "key", "delete", "agent/typo/pg").Says(t, "has no key")
	if subject := f.awaitEvent(audit.KeyDeleted, "key").Subject; subject != "agent/typo/pg" {
		t.Errorf("the event is about %q", subject)
	}
	awaitClosed(t, connected)
	f.repo.Commit(map[string]string{"README": "second"})
	testbed.Eventually(t, func() error {
		if metrics := mustGet(t, f.http+"/metrics"); !strings.Contains(metrics, "pgpillar_master_clusters_refused 0") {
			return errors.New("the cluster still counts as refused")
		}
		return nil
	})

	f.master.Stop()
	f.start()
	f.want(1, "status", "typo").Says(t, "matches no cluster")
	if _, err := f.dialAs(mistyped); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the deleted certificate gets %v", err)
	}
}

func TestAlteredForgedAndOlderBundlesAreRefused(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	older := a.bundle()
	f.repo.Commit(map[string]string{"a.sls": users("newer")})
	f.await("a", protocol.StateConverged)
	current, me := a.bundle(), a.recipient()

	altered := bytes.Clone(current)
	altered[len(altered)/2] ^= 1
	next := must(me.Open(older, bundle.ToApply))
	next.Generation.Counter += 10
	master := must(mtls.ReadKey[ed25519.PrivateKey](f.path("keys/signing-key.pem")))
	seal := func(key ed25519.PrivateKey, node string, purpose bundle.Purpose) bundle.Sealed {
		return must(bundle.Bundle{Node: must(mtls.ParseIdentity(node)), Purpose: purpose, Release: next}.Seal(key, me.Key.PublicKey()))
	}

	tap := f.tap()
	up, down := subjectsOf("agent/a/pg.1")
	tap.epoch = next.Generation.Epoch - 1
	wantIn(t, tap.request(down+"apply", up, toJSON(seal(master, "agent/a/pg.1", bundle.ToApply))), "another has taken over")
	tap.epoch++
	for cause, sealed := range map[string]bundle.Sealed{
		"was altered":            altered,
		"is older than":          older,
		"master's signature":     seal(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "agent/a/pg.1", bundle.ToApply),
		"meant for agent/a/pg.2": seal(master, "agent/a/pg.2", bundle.ToApply),
		"was signed for":         seal(master, "agent/a/pg.1", bundle.ToPlan),
	} {
		wantIn(t, tap.request(down+"apply", up, toJSON(sealed)), cause)
		f.awaitEvent(audit.ReleaseRefused, cause)
	}
	if !bytes.Equal(a.bundle(), current) {
		t.Error("the kept bundle changed")
	}

	// With the older bundle put back on its disk, the ledger still knows better.
	f.master.Stop()
	a.agent.Stop()
	testbed.WriteFile(t, filepath.Join(a.dir, "state", "bundle"), string(older))
	a.start()
	awaitLog(t, a.agent, "not fully applied.*older")
	a.wantLogins("newer")
}

func TestEachOperatorIsHeldToARole(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	viewer := filepath.Join(f.issue("operator/ci", "--role", "viewer"), "operator.yaml")
	operator := filepath.Join(f.issue("operator/oncall"), "operator.yaml")

	cli.Want(t, 1, "status", "--config", viewer).Says(t, "2 unreachable")
	cli.Want(t, 1, "apply", "a", "--config", viewer).Says(t, "needs the role operator")
	cli.Want(t, 1, "apply", "a", "--config", operator).Says(t, "has no agent")
	cli.Want(t, 1, "key", "issue", "agent/a/x", "--out", t.TempDir(), "--config", operator).Says(t, "needs the role admin")
	f.want(1, "key", "issue", "master/FLEET", "--out", t.TempDir()).Says(t, "agents, operators and SIEMs only")
	if actor := f.awaitEvent(audit.AccessRefused, "apply needs").Data.Actor; actor != "operator/ci" {
		t.Errorf("the refusal names %q", actor)
	}
}

func TestASIEMReadsTheTrailAndNothingElse(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	home := f.issue("siem/main")
	siem := must(f.dialAs(home))
	consumer := must(must(jetstream.NewWithAPIPrefix(siem.Conn, "pgpillar.siem")).Consumer(t.Context(), "AUDIT", "siem"))

	var subjects []string
	for msg := range must(consumer.Fetch(4)).Messages() {
		subjects = append(subjects, decodeLines[audit.Event](t, string(msg.Data()))[0].Subject)
		if err := msg.DoubleAck(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if got := toJSON(subjects); got != `["","operator/admin","","siem/main"]` {
		t.Errorf("read %s", got)
	}

	for _, subject := range []string{"pgpillar.audit.master", "$JS.API.STREAM.PURGE.AUDIT", "pgpillar.siem.CONSUMER.DELETE.AUDIT.siem", siem.up + "status"} {
		siem.send(&nats.Msg{Subject: subject})
		siem.awaitDenial("Publish", subject)
	}
	siem.send(&nats.Msg{Subject: "pgpillar.siem.CONSUMER.INFO.AUDIT.siem", Reply: "pgpillar.audit.master"})
	if info := must(consumer.Info(t.Context())); info.NumPending != 0 || info.NumAckPending != 0 {
		t.Errorf("the consumer is at %+v", info)
	}
	if all := f.events(func(audit.Event) bool { return true }); len(all) != 4 {
		t.Errorf("the trail holds %+v", all)
	}

	renewing := must(f.dialAs(home, nats.Name(wire.KeysConnection)))
	renewing.listen(renewing.down + ">")
	for _, verb := range []string{"status", "pull", "join"} {
		wantIn(t, renewing.request(renewing.up+verb, renewing.down, "{}"), "has the role siem")
	}
}
