package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// CheckFiles checks the certificate, its authority, and the modes of its key and of the holder's other keys.
func (e Endpoint) CheckFiles(otherKeys ...string) (checks checkup.List) {
	config, self, err := e.TLS.Load()
	if err != nil {
		fix := "check the files under `tls` in the configuration, and that this user may read them"
		if pair, _, err := e.TLS.Pair(); err == nil && time.Now().After(pair.Leaf.NotAfter) {
			fix = "if that date is in the future, fix this host's clock instead"
		}
		checks.Fail("certificate", err.Error(), fix)
		return checks
	}
	checks.Certificate("certificate", self.String(), config.Certificates[0].Leaf,
		"it renews itself while the master can be reached and this folder written; one with a fixed lifetime needs `pgpillar key issue --replace`")
	if trust, err := e.Trust(); err != nil {
		checks.Fail("authority", err.Error(), "an agent can run `pgpillar-agent join` again, and others need `pgpillar key issue --replace`")
	} else if authorities, _ := x509.ParseCertificates(trust.Authority); len(authorities) > 0 { // Load has read them.
		last := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		checks.Certificate("authority", "the authority", last, "replace it, beginning with `pgpillar key rollover start`")
	}
	checks.Private(append(otherKeys, e.TLS.KeyFile)...)
	return checks
}

// Reach goes to the master step by step, and says which fails. Then there is no Conn. One that it returns is not listening yet.
func (e Endpoint) Reach(ctx context.Context) (_ *Conn, checks checkup.List) {
	config, self, err := e.TLS.Load()
	if err != nil {
		return nil, nil // CheckFiles says why.
	}
	var reached string
	for address := range strings.SplitSeq(e.Master, ",") {
		steps := reachServer(ctx, strings.TrimSpace(address), config)
		if checks = append(checks, steps...); !steps.Failed() {
			reached = address
		}
	}
	if reached == "" {
		return nil, checks
	}
	for i := range checks {
		if checks[i].Level == checkup.Failed {
			checks[i].Level, checks[i].Fix = checkup.Warning, "another NATS server is used for now; start this one, or read its log"
		}
	}
	e.Master = reached // Given several, the client reports only the last one's error.
	conn := e.logIn(self, &checks)
	return conn, checks
}

func (e Endpoint) logIn(self mtls.Identity, checks *checkup.List) *Conn {
	started := time.Now()
	conn, err := e.Dial()
	switch {
	case err == nil:
		checks.Pass("enrolment", "the master accepts "+self.String())
	case time.Since(started) >= dialTimeout-time.Second, strings.Contains(err.Error(), "got 'PING'"):
		// A master that refuses says so at once. The broker alone keeps waiting for one, and meanwhile begins to ping.
		checks.Fail("master", "NATS answers, but no master is active", "start a master; if one runs, its log says why it stands by")
	default:
		checks.Fail("enrolment", err.Error(), "have an admin look in `pgpillar key list`, and accept or issue the key")
	}
	return conn
}

func reachServer(ctx context.Context, address string, config *tls.Config) (checks checkup.List) {
	if !strings.Contains(address, "://") {
		address = "tls://" + address
	}
	server, err := url.Parse(address)
	if err != nil || server.Hostname() == "" {
		checks.Fail("file", "`master` is not an address", "write it as tls://HOST:PORT")
		return checks
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	host, hostPort := server.Hostname(), net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "4222"))
	if net.ParseIP(host) == nil {
		found, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			checks.Fail("dns", err.Error(), "correct `master` in the configuration, or add the name to DNS")
			return checks
		}
		checks.Pass("dns", host+" is "+strings.Join(found, ", "))
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		checks.Fail("tcp", err.Error(), "start the master (`journalctl -u pgpillar-master` says why it stopped); if it runs, check its `listen`, and any firewall between")
		return checks
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	if line, _ := bufio.NewReaderSize(conn, 1<<16).ReadSlice('\n'); !bytes.HasPrefix(line, []byte("INFO ")) {
		checks.Fail("tcp", "what listens at "+hostPort+" does not greet as NATS does", "check the port; a proxy in between must pass plain TCP, and not end TLS")
		return checks
	}
	checks.Pass("tcp", "NATS answers at "+hostPort)
	config = config.Clone()
	config.ServerName = host
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		checks.Fail("tls", hostPort+": "+err.Error(), fixTLS(err))
	} else {
		checks.Certificate("tls", "the certificate of "+hostPort, secured.ConnectionState().PeerCertificates[0],
			"the master's log says why it is not renewed; an external server gets a new one from `pgpillar master nats`")
	}
	return checks
}

func fixTLS(err error) string {
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return "use a name that the certificate has, or set `address` in master.yaml to this one"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "this is another fleet's master, or it was initialised again; check the address, or enrol again"
	case errors.As(err, new(x509.CertificateInvalidError)):
		return "compare this host's clock with the server's; if they agree, the server's certificate must be renewed"
	}
	return "check that this is the master's NATS, and that nothing in between ends TLS"
}
