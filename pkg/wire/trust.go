package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const (
	brokerContext = "pgpillar broker 1"
	brokerPrefix  = "pgpillar://broker/"

	trustedBlock, retiredBlock = "PUBLIC KEY", "RETIRED PUBLIC KEY"
)

// Trust is the CA and the signing key that a peer trusts. During a rollover there are two of each.
type Trust struct {
	// Authority is DER certificates, and SigningKey Ed25519 keys, end to end.
	Authority  []byte `json:"authority"`
	SigningKey []byte `json:"signing_key"`
}

// Digest tells one Trust from another.
func (t Trust) Digest() string { return mtls.Fingerprint(t.Authority, t.SigningKey) }

// Pool holds the issuing authorities themselves, so that others under the same root count for nothing.
func (t Trust) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	certs, _ := x509.ParseCertificates(t.Authority) // An empty pool trusts nobody.
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

// Signed tells whether one of the signing keys made the signature.
func (t Trust) Signed(message, signature []byte, context string) bool {
	for key := range slices.Chunk(t.SigningKey, ed25519.PublicKeySize) {
		if len(key) == ed25519.PublicKeySize && ed25519.VerifyWithOptions(key, message, signature, &ed25519.Options{Context: context}) == nil {
			return true
		}
	}
	return false
}

// Endorse gives the name by which a certificate for this PKIX key shows that it
// is the broker's. Others may get certificates from a company's authority, but not this.
func Endorse(master ed25519.PrivateKey, publicKey []byte) (*url.URL, error) {
	signature, err := master.Sign(nil, publicKey, &ed25519.Options{Context: brokerContext})
	if err != nil {
		return nil, err
	}
	return url.Parse(brokerPrefix + base64.RawURLEncoding.EncodeToString(signature))
}

// Endorses tells whether a signing key has vouched for the key of cert.
func (t Trust) Endorses(cert *x509.Certificate) bool {
	return slices.ContainsFunc(cert.URIs, func(name *url.URL) bool {
		signature, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(name.String(), brokerPrefix))
		return err == nil && t.Signed(cert.RawSubjectPublicKeyInfo, signature, brokerContext)
	})
}

// CheckBroker is for tls.Config.VerifyConnection.
func (t Trust) CheckBroker(state tls.ConnectionState) error {
	if !t.Endorses(state.PeerCertificates[0]) {
		return errors.New("the server's certificate is from the right authority, but the master has not endorsed it as its broker's")
	}
	return nil
}

// Trust reads what the peer trusts now.
func (e Endpoint) Trust() (t Trust, err error) {
	if t.Authority, err = mtls.ReadCertificate(e.TLS.CAFile); err == nil && t.Authority == nil {
		err = fmt.Errorf("%s holds no PEM certificate", e.TLS.CAFile)
	}
	if err != nil || e.SigningKeyFile == "" {
		return t, err
	}
	keys, _, err := e.SigningKeys()
	for _, key := range keys {
		t.SigningKey = append(t.SigningKey, key...)
	}
	return t, err
}

// SigningKeys reads the master's keys. The retired ones count only for what an agent has kept from their time.
func (e Endpoint) SigningKeys() (trusted, retired []ed25519.PublicKey, err error) {
	text, err := os.ReadFile(e.SigningKeyFile)
	parse := func(kind string) (keys []ed25519.PublicKey) {
		for _, der := range mtls.Blocks(text, kind) {
			parsed, _ := x509.ParsePKIXPublicKey(der) // What is no such key is not trusted.
			if key, ok := parsed.(ed25519.PublicKey); ok {
				keys = append(keys, key)
			}
		}
		return keys
	}
	if trusted = parse(trustedBlock); err == nil && trusted == nil {
		err = fmt.Errorf("%s holds no Ed25519 public key", e.SigningKeyFile)
	}
	return trusted, parse(retiredBlock), err
}

// Keep writes what has changed. Trust comes first, so that no certificate is ahead of it.
func (e Endpoint) Keep(trust Trust, certificate []byte) error {
	err := e.keepSigningKeys(trust.SigningKey)
	if err == nil {
		err = mtls.WriteCertificate(e.TLS.CAFile, trust.Authority)
	}
	if err == nil && certificate != nil {
		err = mtls.WriteCertificate(e.TLS.CertFile, certificate)
	}
	return err
}

func (e Endpoint) keepSigningKeys(keys []byte) error {
	if e.SigningKeyFile == "" {
		return nil
	}
	var text []byte
	add := func(kind string, key ed25519.PublicKey) {
		der, _ := x509.MarshalPKIXPublicKey(key) // It knows this type.
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}
	for key := range slices.Chunk(keys, ed25519.PublicKeySize) {
		add(trustedBlock, key)
	}
	trusted, retired, _ := e.SigningKeys() // A new peer has none.
	for _, key := range append(retired, trusted...) {
		if !bytes.Contains(keys, key) {
			add(retiredBlock, key)
		}
	}
	return mtls.WriteFile(e.SigningKeyFile, text, 0o644)
}
