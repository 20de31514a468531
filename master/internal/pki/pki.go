// Package pki holds the master's own keys: the certificate authority, and the
// key that signs bundles.
package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const (
	authorityLife = 10 * 365 * 24 * time.Hour
	// clockSkew lets a host whose clock is behind accept a fresh certificate.
	clockSkew = time.Hour

	certFile    = "ca.pem"
	keyFile     = "ca-key.pem"
	signingFile = "signing-key.pem"
)

// Keys command the fleet.
type Keys struct {
	Authority *x509.Certificate
	Signing   ed25519.PrivateKey

	authorityKey crypto.PrivateKey
}

// Create writes new keys into dir.
func Create(dir string) error {
	key, err := mtls.NewKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		// The random part lets TLS tell one master's authority from another's by name.
		Subject:               pkix.Name{CommonName: "pgpillar CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(authorityLife),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	_, signing, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	return errors.Join(
		mtls.WritePrivateKey(filepath.Join(dir, keyFile), key),
		mtls.WritePrivateKey(filepath.Join(dir, signingFile), signing),
		mtls.WriteCertificate(filepath.Join(dir, certFile), cert),
	)
}

// Load reads what Create wrote.
func Load(dir string) (*Keys, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, certFile), filepath.Join(dir, keyFile))
	if err != nil {
		return nil, fmt.Errorf("loading the master's keys, which `pgpillar master init` makes: %w", err)
	}
	signing, err := mtls.ReadKey[ed25519.PrivateKey](filepath.Join(dir, signingFile))
	if err != nil {
		return nil, err
	}
	return &Keys{Authority: pair.Leaf, Signing: signing, authorityKey: pair.PrivateKey}, nil
}

// Fingerprint names a certificate, given as DER.
func Fingerprint(cert []byte) string {
	sum := sha256.Sum256(cert)
	return hex.EncodeToString(sum[:])
}

// Derive gives a secret key for one purpose, the same at every start.
func (k *Keys) Derive(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, k.Signing.Seed(), nil, purpose, sha256.Size)
}

// Pool trusts the authority alone.
func (k *Keys) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(k.Authority)
	return pool
}

// Issue returns a client certificate as DER. It cannot serve as a server's.
func (k *Keys) Issue(id mtls.Identity, key crypto.PublicKey, validFor time.Duration) ([]byte, error) {
	template := clientTemplate(id)
	template.NotAfter = time.Now().Add(validFor)
	return k.sign(template, key)
}

func clientTemplate(id mtls.Identity) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: "pgpillar " + string(id.Kind)},
		URIs:        []*url.URL{id.URI()},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
}

// Client is a certificate for one of the master's own connections. Its key lives in memory only.
func (k *Keys) Client(id mtls.Identity) (tls.Certificate, error) {
	return k.ephemeral(clientTemplate(id))
}

// Server is a certificate for the broker under the given names and addresses. Its key lives in memory only.
func (k *Keys) Server(hosts ...string) (tls.Certificate, error) {
	return k.server(hosts, x509.ExtKeyUsageServerAuth)
}

// Route is a certificate for one NATS server's connections to and from the others.
func (k *Keys) Route(host string) (tls.Certificate, error) {
	return k.server([]string{host}, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
}

func (k *Keys) server(hosts []string, uses ...x509.ExtKeyUsage) (tls.Certificate, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "pgpillar broker"}, ExtKeyUsage: uses}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return k.ephemeral(template)
}

func (k *Keys) ephemeral(template *x509.Certificate) (tls.Certificate, error) {
	key, err := mtls.NewKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotAfter = k.Authority.NotAfter
	cert, err := k.sign(template, key.Public())
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}, err
}

func (k *Keys) sign(template *x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	template.NotBefore = time.Now().Add(-clockSkew)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	return x509.CreateCertificate(rand.Reader, template, k.Authority, key, k.authorityKey)
}

// SigningKey signs bundles.
func (k *Keys) SigningKey() ed25519.PrivateKey { return k.Signing }
