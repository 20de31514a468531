package testbed

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Rsyslog is an rsyslogd on loopback.
type Rsyslog struct {
	// Address is HOST:PORT, and Dir holds all its files.
	Address, Dir string

	t            testing.TB
	cmd          *exec.Cmd
	authority    *x509.Certificate
	authorityKey *ecdsa.PrivateKey
}

// StartRsyslog runs a configuration that was written for /etc/rsyslog.d, /var/log
// and port 6514. Its ca.pem, cert.pem and key.pem are made here.
func StartRsyslog(t testing.TB, config string) *Rsyslog {
	t.Helper()
	NeedsServer(t)
	r := &Rsyslog{Dir: t.TempDir(), t: t}
	r.certify(mtls.FilesIn(r.Dir), "logs.example.com")
	config = strings.NewReplacer("/etc/rsyslog.d", r.Dir, "/var/log", r.Dir).Replace(config)
	listenOn := func(port string) {
		WriteFile(t, filepath.Join(r.Dir, "rsyslog.conf"), strings.Replace(config, `port="6514"`, `address="127.0.0.1" `+port, 1))
	}
	portFile := filepath.Join(r.Dir, "port")
	listenOn(`port="0" listenPortFileName="` + portFile + `"`)
	t.Cleanup(func() {
		r.Kill()
		if t.Failed() {
			t.Logf("the log of rsyslogd:\n%s", r.Read("stderr"))
		}
	})
	r.Start()
	Eventually(t, func() error {
		port := regexp.MustCompile(`\d+`).FindString(r.Read("port"))
		if port == "" {
			return errors.New("rsyslogd does not listen")
		}
		r.Address = "127.0.0.1:" + port
		listenOn(`port="` + port + `"`)
		return nil
	})
	return r
}

// Start runs it again after Kill, at the same address.
func (r *Rsyslog) Start() {
	r.t.Helper()
	log, err := os.Create(filepath.Join(r.Dir, "stderr"))
	if err != nil {
		r.t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(Program(r.t, "rsyslogd"), "-n", "-iNONE", "-f", filepath.Join(r.Dir, "rsyslog.conf"))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, EndsWithTests()
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.cmd = cmd
}

// Kill ends it with no warning.
func (r *Rsyslog) Kill() {
	if r.cmd != nil {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
	}
}

// Read returns a file of Dir, or nothing if it is not there yet.
func (r *Rsyslog) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.Dir, name))
	return string(text)
}

// Client returns a certificate for name, of the authority that the server has and trusts.
func (r *Rsyslog) Client(name string) mtls.Files {
	files := mtls.FilesIn(r.t.TempDir())
	r.certify(files, name)
	return files
}

func (r *Rsyslog) certify(files mtls.Files, name string) {
	r.t.Helper()
	check := func(err error) {
		if err != nil {
			r.t.Fatal(err)
		}
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if r.authorityKey == nil {
		key, err := mtls.NewKey()
		check(err)
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "logs"}, NotBefore: from, NotAfter: until,
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		check(err)
		r.authorityKey = key
		r.authority, err = x509.ParseCertificate(der)
		check(err)
	}
	key, err := mtls.NewKey()
	check(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: until,
		DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, r.authority, key.Public(), r.authorityKey)
	check(err)
	check(files.Write(r.authority.Raw, der, key))
}
