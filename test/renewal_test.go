package test

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func pairIn(dir string) tls.Certificate {
	return must(tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")))
}

// sign certifies key with the built-in authority, as anyone who shared it could.
func (f *fleet) sign(template *x509.Certificate, key crypto.PublicKey) []byte {
	authority := must(tls.LoadX509KeyPair(f.path("keys/ca.pem"), f.path("keys/ca-key.pem")))
	return must(x509.CreateCertificate(rand.Reader, template, authority.Leaf, key, authority.PrivateKey))
}

// recertify gives the key in dir a certificate with another end, and returns that.
func (f *fleet) recertify(dir string, end time.Time) []byte {
	leaf := pairIn(dir).Leaf
	der := f.sign(&x509.Certificate{URIs: leaf.URIs, ExtKeyUsage: leaf.ExtKeyUsage, NotBefore: time.Now().Add(-time.Hour), NotAfter: end}, leaf.PublicKey)
	if err := mtls.WriteCertificate(filepath.Join(dir, "cert.pem"), der); err != nil {
		f.t.Fatal(err)
	}
	return der
}

func (f *fleet) brokerCertificate() *x509.Certificate {
	c := must(f.dialAs(f.path("admin")))
	defer c.Close()
	return must(c.TLSConnectionState()).PeerCertificates[0]
}

func TestCertificatesRenewThemselves(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoClusters())
	f.configure("\ngpg:", "\ncertificates: {lifetime: 45s}\ngpg:")
	f.start()
	a, s := f.addNode("a"), f.siem()
	s.forward("--file", filepath.Join(t.TempDir(), "trail"))
	kim, ci := f.issue("operator/kim"), f.issue("operator/ci", "--valid-for", "1h")
	backup := f.backUp()

	broker, fixed, first := f.brokerCertificate(), pairIn(ci).Leaf, map[string]*x509.Certificate{}
	for _, dir := range []string{a.dir, s.home, kim, f.path("admin")} {
		first[dir] = pairIn(dir).Leaf
	}
	testbed.Eventually(t, func() error {
		for _, operator := range []string{kim, ci} {
			cli.Want(t, 0, "audit", "list", "--config", filepath.Join(operator, "operator.yaml"))
		}
		for dir, cert := range first {
			if !pairIn(dir).Leaf.NotAfter.After(cert.NotAfter) {
				return fmt.Errorf("%s is not renewed", cert.URIs)
			}
		}
		if f.brokerCertificate().Equal(broker) {
			return errors.New("the broker's is not renewed")
		}
		return nil
	})
	if !pairIn(ci).Leaf.Equal(fixed) {
		t.Error("a certificate with a fixed life was renewed")
	}

	t.Log("A master from before the renewals takes the new certificates.")
	f.restore(backup)
	f.acceptRestored()
	cli.Want(t, 0, "audit", "list", "--config", filepath.Join(kim, "operator.yaml"))
	f.grow("restored")
}

func TestAnExpiredAgentHoldsItsReleaseAndJoinsAgain(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.joinNode(f.token("a", "--accept"))
	f.await("a", protocol.StateConverged)
	f.awaitEvent(audit.KeyRenewed, "")
	a.agent.Stop()
	f.recertify(a.dir, time.Now().Add(-time.Minute))
	a.SQL("postgres", "ALTER ROLE only_a NOLOGIN")
	a.start()
	awaitLog(t, a.agent, "expired on .*join` again")
	awaitSQL(t, a.Postgres, loginsQuery, "only_a")

	f.join(0, a.dir, f.token("a")).Says(t, "is accepted")
	f.grow("back")
}

func TestAMasterFromBeforeRenewalsKeepsItsPeersAndItsSeals(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	kim := f.issue("operator/kim")
	config, old := filepath.Join(kim, "operator.yaml"), f.recertify(kim, time.Now().Add(365*24*time.Hour))
	edit(t, config, "signing_key_file: .*", "")
	record := fmt.Sprintf(`{"identity":"operator/kim","fingerprint":%q,"role":"viewer"}`, mtls.Fingerprint(old))
	must(f.dialAsMaster("STORE").Request("$KV.pgpillar.enrolment."+wire.Token("operator/kim"), []byte(record), time.Minute))
	f.master.Stop()
	// Its one secret was the signing key.
	root := readFile(t, f.path("keys/root-key.pem"))
	if err := errors.Join(os.Rename(f.path("keys/root-key.pem"), f.path("keys/signing-key.pem")), os.Remove(f.path("keys/state.json"))); err != nil {
		t.Fatal(err)
	}
	f.start()

	for _, step := range []string{"start", "next", "next"} {
		cli.Want(t, 0, "audit", "list", "--config", config)
		f.want(0, "key", "rollover", step)
	}
	f.master.Stop()
	f.start()
	cli.Want(t, 0, "audit", "verify", "--config", config)
	if key := f.keys("operator/kim")[0]; key.Fingerprint != mtls.Fingerprint(old) || time.Until(key.Expires) > 31*24*time.Hour {
		t.Errorf("the enrolment is %+v", key)
	}
	if readFile(t, f.path("keys/root-key.pem")) != root {
		t.Error("the root key has changed")
	}
}

func TestAnotherServerOfTheSameAuthorityIsNotTheBroker(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	genuine, key := f.brokerCertificate(), must(mtls.NewKey())
	der := f.sign(&x509.Certificate{URIs: genuine.URIs, IPAddresses: genuine.IPAddresses, ExtKeyUsage: genuine.ExtKeyUsage, NotAfter: genuine.NotAfter}, key.Public())
	chain := [][]byte{der, must(mtls.ReadCertificate(f.path("keys/ca.pem")))}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprint(conn, "INFO {\"tls_required\":true}\r\n")
			_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{{Certificate: chain, PrivateKey: key}}}).Handshake()
			conn.Close()
		}
	}()

	token, _, _ := enrolment.ParseJoinToken(f.token("a"))
	token.Master = "tls://" + listener.Addr().String()
	f.join(1, t.TempDir(), must(token.Reveal()), "--standalone").Says(t, "has not endorsed it")
	edit(t, f.path("operator.yaml"), `tls://\S+`, token.Master)
	f.want(1, "status").Says(t, "has not endorsed it")
}
