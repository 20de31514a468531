package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACopyOfTheKeysFollowsARolloverOnlyIfItHasTheNewOnes(t *testing.T) {
	dir, stale := t.TempDir(), filepath.Join(t.TempDir(), "keys")
	if err := Create(dir); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(stale, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	keys, behind := must(Load(dir)), must(Load(stale))
	next := must(keys.Prepare(t.Context(), Config{Lifetime: time.Hour}, "localhost"))

	if err := behind.Adopt(State{Current: first, Other: next}); err != nil || behind.State() != (State{Current: first}) {
		t.Errorf("before the switch, the stale copy is at %+v: %v", behind.State(), err)
	}
	if err := behind.Adopt(State{Current: next, Other: first, Switched: true}); err == nil || !strings.Contains(err.Error(), "copy the folder") {
		t.Errorf("after the switch, the stale copy gives %v", err)
	}

	if err := keys.Adopt(State{Current: next}); err != nil {
		t.Fatal(err)
	}
	if err := keys.Folder.Discard(first); err != nil {
		t.Fatal(err)
	}
	rolled := must(Load(dir))
	if rolled.SigningKey().Equal(behind.SigningKey()) || rolled.Authority().Equal(behind.Authority()) {
		t.Error("the keys are the old ones")
	}
	if !bytes.Equal(must(rolled.Derive("trail")), must(behind.Derive("trail"))) || rolled.Bootstrap.Trust().Digest() != behind.Bootstrap.Trust().Digest() {
		t.Error("what is derived has changed")
	}
}

func TestARequestMayClaimNoName(t *testing.T) {
	csr := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"master.example.com"}}, must(mtls.NewKey())))
	if _, err := ParseHolder(csr); err == nil || !strings.Contains(err.Error(), "no subject") {
		t.Errorf("got %v", err)
	}
}
