package patroni

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

// trust is how TLS to Patroni is set up. Its files are read at each
// handshake, so that renewed certificates need no restart of the agent.
type trust struct {
	caFile string
	// ownFile is the certificate that Patroni serves. It vouches for itself,
	// which covers those that are self-signed or name no host.
	ownFile string
	// The certificate must name one of hosts, where the empty one stands for any.
	hosts []string
	// unverified is ctl.insecure without a client certificate.
	unverified        bool
	certFile, keyFile string
}

// newTrust sends a client certificate if verify_client is required, or one of alsoIf.
func newTrust(c *config, s Settings, host string, alsoIf ...string) trust {
	t := trust{caFile: s.CAFile, hosts: []string{host}, certFile: s.CertFile, keyFile: s.KeyFile}
	if advertised, _, err := net.SplitHostPort(c.get("restapi.connect_address")); err == nil && s.URL == "" {
		t.hosts = append(t.hosts, advertised)
	}
	// With verify_client: optional, reading needs no certificate, and so no access to Patroni's key.
	if t.certFile == "" && slices.Contains(append(alsoIf, "required"), strings.ToLower(c.get("restapi.verify_client"))) {
		section := "restapi"
		if c.get("ctl.certfile") != "" {
			section = "ctl"
		}
		t.certFile, t.keyFile = c.path(section+".certfile"), cmp.Or(s.KeyFile, c.path(section+".keyfile"))
	}
	if t.caFile == "" {
		t.caFile, t.ownFile = cmp.Or(c.path("ctl.cacert"), c.path("restapi.cafile")), c.path("restapi.certfile")
		if slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(c.get("ctl.insecure"))) {
			t.hosts, t.unverified = []string{""}, t.certFile == ""
		}
	}
	return t
}

// config also tries the files, so that a fault in them shows at the start.
func (t trust) config() (*tls.Config, error) {
	if _, err := t.roots(); err != nil {
		return nil, err
	}
	if _, err := t.clientCertificate(nil); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS12,
		InsecureSkipVerify:   true, // VerifyConnection does it.
		VerifyConnection:     t.verify,
		GetClientCertificate: t.clientCertificate,
	}, nil
}

func (t trust) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if t.certFile == "" {
		return &tls.Certificate{}, nil
	}
	pair, err := tls.LoadX509KeyPair(t.certFile, cmp.Or(t.keyFile, t.certFile))
	if err != nil {
		return nil, fmt.Errorf("loading the client certificate for Patroni, %s: %w; "+
			"set patroni.cert_file and patroni.key_file to a pair that the agent's user can read, with no passphrase", t.certFile, err)
	}
	return &pair, nil
}

// roots is nil for the system's authorities.
func (t trust) roots() (*x509.CertPool, error) {
	if t.caFile == "" {
		return nil, nil
	}
	authorities, err := os.ReadFile(t.caFile)
	if err != nil {
		return nil, fmt.Errorf("%w; set patroni.ca_file to a copy of Patroni's authority that the agent's user can read", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate; set patroni.ca_file to Patroni's authority", t.caFile)
	}
	return roots, nil
}

func (t trust) verify(connection tls.ConnectionState) error {
	leaf := connection.PeerCertificates[0]
	if t.unverified || t.isOwn(leaf) {
		return nil
	}
	roots, err := t.roots()
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, link := range connection.PeerCertificates[1:] {
		options.Intermediates.AddCert(link)
	}
	for _, options.DNSName = range t.hosts {
		if _, err = leaf.Verify(options); err == nil {
			break
		}
	}
	return err
}

func (t trust) isOwn(leaf *x509.Certificate) bool {
	rest, _ := os.ReadFile(t.ownFile) // If it cannot be read, the authority decides.
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return bytes.Equal(block.Bytes, leaf.Raw)
		}
	}
	return false
}
