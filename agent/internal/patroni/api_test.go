package patroni

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// A real Patroni gives most of these answers for too short a time to be asked.
func TestOnlyAFinishedPromotionLeads(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"state": "running", "role": "master", "timeline": 3, "patroni": {"scope": "shop"}}`, "{primary running 3 false true  false}"},
		{200, `{"state": "running", "role": "primary", "timeline": null, "pause": true, "patroni": {"scope": "shop", "name": 1}}`, "{primary running 0 true true  false}"},
		// Without a pause, 200 with no DCS means that failsafe mode has the word of every member.
		{200, `{"state": "running", "role": "primary", "cluster_unlocked": true, "failsafe_mode_is_active": true}`, "false true  false}"},
		{200, `{"state": "running", "role": "master", "pause": true, "cluster_unlocked": true}`, "true false " + whyUnsure + " true}"},
		{503, `{"state": "running", "role": "master", "pause": true, "cluster_unlocked": true}`, "does not hold the leader lock false}"},
		{200, `{"state": "running", "role": "primary", "pause": true, "cluster_unlocked": true, "patroni": {"scope": "other"}}`, `not to "shop" false}`},
		{200, `{"state": "running", "role": "replica"}`, "false Patroni has not finished promoting"},
		{200, `{"state": "stopping", "role": "master"}`, `false Patroni says that PostgreSQL's state is "stopping"`},
		{200, `{"state": "running", "role": "standby_leader"}`, "false this is a standby cluster"},
		{503, `{"state": "running", "role": "master"}`, "false PostgreSQL takes writes, but"},
		{503, `{"state": "running", "role": "replica"}`, "false this node is a replica"},
		{200, `{"state": "running", "role": "primary", "patroni": {"scope": "other"}}`, `belongs to cluster "other", not to "shop"`},
		{200, `{"state": "running", "role": "primary", "patroni": {"scope": "shop", "name": "pg2"}}`, `is member "pg2", not "1"`},
		{200, `<html>`, "with status 200, is not Patroni"},
		{307, ``, "with status 307, is not Patroni"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		m, err := open(t, Settings{URL: strings.Replace(server.URL, "//", "//api:hunter2@", 1)}, usual, "name: 1")
		if err != nil {
			t.Fatal(err)
		}
		state, err := m.Ask(t.Context())
		if got := fmt.Sprint(state, err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") || state.Leads != strings.HasSuffix(c.want, "true  false}") {
			t.Errorf("%d %s gives %s, want %s", c.status, c.body, got, c.want)
		}
		server.Close()
	}
}

func TestAPatroniThatHangsIsSilent(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	m, err := open(t, Settings{URL: server.URL}, usual)
	if err != nil {
		t.Fatal(err)
	}
	if state, err := m.Ask(t.Context()); err == nil || state.Leads {
		t.Errorf("got %+v, %v", state, err)
	}
}

func TestARealPatroniWithTLSAndAuthentication(t *testing.T) {
	t.Parallel()
	dir := certificates(t)
	node := testbed.NewPatroni(t, "shop").AddMember(strings.ReplaceAll(`
restapi: {certfile: DIR/server.pem, keyfile: DIR/server.key, cafile: DIR/ca.pem, verify_client: required,
  connect_address: 'localhost:1', authentication: {username: api, password: hunter2}}
ctl: {certfile: DIR/client.pem, keyfile: DIR/client.key}`, "DIR", dir))
	ask := func(s Settings) error {
		s.ConfigFile = node.Config
		m, err := Open(s)
		if err != nil {
			return err
		}
		state, err := m.Ask(t.Context())
		if err == nil && state != (State{Role: "primary", State: "running", Timeline: 1, Leads: true}) {
			return errors.New(state.Why)
		}
		return err
	}
	testbed.Eventually(t, func() error { return ask(Settings{}) })
	// With an authority of the agent's own, the certificate must name the host of connect_address.
	testbed.Eventually(t, func() error { return ask(Settings{CAFile: dir + "/ca.pem"}) })
	for want, s := range map[string]Settings{
		"unknown authority":       {CAFile: dir + "/stranger.pem"},
		"doesn't contain any IP":  {CAFile: dir + "/ca.pem", URL: "https://" + node.API},
		"no answer from Patroni ": {CertFile: dir + "/stranger.pem", KeyFile: dir + "/stranger.key"},
	} {
		testbed.Eventually(t, func() error {
			if err := ask(s); err == nil {
				t.Fatalf("%+v was accepted", s)
			} else if !strings.Contains(err.Error(), want) {
				return err
			}
			return nil
		})
	}

	m, _ := Open(Settings{ConfigFile: node.Config})
	if got, err := node.Command("psql", "-XAtw", "-d", m.DSN()+" user=postgres", "-c", "SHOW cluster_name").CombinedOutput(); string(got) != "shop\n" {
		t.Errorf("%s gives %s, %v", m.DSN(), got, err)
	}
	node.KillPatroni()
	if state, err := m.Ask(t.Context()); err == nil || node.SQL("postgres", "SELECT pg_is_in_recovery()") != "f" {
		t.Errorf("with Patroni dead and PostgreSQL up, got %+v, %v", state, err)
	}
}

// certificates returns a folder that Patroni's user can read.
func certificates(t *testing.T) string {
	dir := testbed.ShortDir(t)
	issue := func(name string, cert, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) *ecdsa.PrivateKey {
		key, _ := mtls.NewKey()
		if parent == nil {
			parent, parentKey = cert, key
		}
		cert.Subject, cert.NotAfter = pkix.Name{CommonName: name}, time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), parentKey)
		path := filepath.Join(dir, name)
		if err := errors.Join(err, mtls.WriteCertificate(path+".pem", der), mtls.WritePrivateKey(path+".key", key), os.Chmod(path+".key", 0o644), os.Chmod(dir, 0o755)); err != nil {
			t.Fatal(err)
		}
		return key
	}
	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	key := issue("ca", ca, nil, nil)
	issue("server", &x509.Certificate{DNSNames: []string{"localhost"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}, ca, key)
	issue("client", &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, ca, key)
	issue("stranger", &x509.Certificate{}, nil, nil)
	return dir
}
