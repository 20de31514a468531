package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// BootstrapName is the name by which a master asks its embedded broker for a certificate of the bootstrap CA.
const BootstrapName = "master.pgpillar.invalid"

// BootstrapCA is an authority that only the broker and the masters trust. It is for
// certificates that must not wait for Vault or carry a company's signature: the
// masters' own connections, join tokens, and keys that are not accepted yet.
type BootstrapCA struct{ ca *generation }

// deriveBootstrapCA gives the same CA on every master and in every version, so its two names must not change.
func deriveBootstrapCA(k *Keys) (*generation, error) {
	seed, err := k.Derive("door")
	if err != nil {
		return nil, err
	}
	return selfSigned(ed25519.NewKeyFromSeed(seed), &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "pgpillar door"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	})
}

// Trust holds only this CA.
func (b BootstrapCA) Trust() wire.Trust { return wire.Trust{Authority: b.ca.chain[0].Raw} }

// Clients holds the authorities whose certificates the broker accepts.
func (k *Keys) Clients() wire.Trust {
	return wire.Trust{Authority: slices.Concat(k.Trust().Authority, k.Bootstrap.Trust().Authority)}
}

// Provisional issues a client's certificate, as DER.
func (b BootstrapCA) Provisional(id mtls.Identity, key crypto.PublicKey, until time.Time) ([]byte, error) {
	return b.ca.sign(clientTemplate(id, until), key)
}

// Own is a certificate for either end of one of the master's own connections. Its key lives in memory only.
func (b BootstrapCA) Own() (tls.Certificate, error) {
	key, err := mtls.NewKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template := serverTemplate(BootstrapName, time.Now().Add(2*clockSkew))
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	cert, err := b.ca.sign(template, key.Public())
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}, err
}

// Token lets its holder connect as id, and know the master at url.
func (k *Keys) Token(url string, id mtls.Identity, until time.Time) (enrolment.JoinToken, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return enrolment.JoinToken{}, err
	}
	r := k.ring.Load()
	token := enrolment.JoinToken{Master: url, SigningKey: r.trust().SigningKey, Seed: private.Seed()}
	for _, g := range r.trusted {
		pin := sha256.Sum256(g.chain[0].Raw)
		token.Pins = append(token.Pins, pin[:]...)
	}
	token.Certificate, err = k.Bootstrap.Provisional(id, public, until)
	return token, err
}
