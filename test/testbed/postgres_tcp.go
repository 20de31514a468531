package testbed

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// StartPostgresOnTCP starts a server that also listens on a port of 127.0.0.1, and of ::1 if the host has that. It has a
// certificate, so that ssl can be turned on.
func StartPostgresOnTCP(t testing.TB) (_ *Postgres, port string) {
	t.Helper()
	dir := ShortDir(t)
	_, port, _ = net.SplitHostPort(ReserveAddr(t))
	// The socket is named after the port, and DSN has the usual one.
	if err := os.Symlink(".s.PGSQL."+port, filepath.Join(dir, ".s.PGSQL.5432")); err != nil {
		t.Fatal(err)
	}
	p := startPostgres(t, dir, []string{"listen_addresses=127.0.0.1,::1", "port=" + port})
	key, err := mtls.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	p.WriteDataFile("server.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	keyFile := filepath.Join(dir, "data", "server.key")
	if err := errors.Join(certErr, keyErr, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600)); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		p.run(exec.Command("chown", "--reference", dir, keyFile))
	}
	return p, port
}
