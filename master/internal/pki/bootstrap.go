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

// BootstrapName is the name by which a master asks its embedded broker for the door's certificate.
const BootstrapName = "master.pgpillar.invalid"

// deriveBootstrapCA gives an authority that only the broker and the masters trust. It
// is for what must not wait for Vault, nor bear a company's signature: the
// masters' own connections, join tokens, and keys that are not accepted yet.
func (k *Keys) deriveBootstrapCA() (*generation, error) {
	seed, err := k.Derive("door")
	if err != nil {
		return nil, err
	}
	return selfSigned(ed25519.NewKeyFromSeed(seed), &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "pgpillar door"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	})
}

// Door trusts the door alone.
func (k *Keys) Door() wire.Trust { return wire.Trust{Authority: k.bootstrapCA.chain[0].Raw} }

// Clients is whose certificates the broker takes.
func (k *Keys) Clients() wire.Trust {
	return wire.Trust{Authority: slices.Concat(k.Trust().Authority, k.Door().Authority)}
}

// Provisional is a certificate from the door, as DER.
func (k *Keys) Provisional(id mtls.Identity, key crypto.PublicKey, until time.Time) ([]byte, error) {
	return k.bootstrapCA.sign(clientTemplate(id, until), key)
}

// Own is a certificate for either end of one of the master's own connections. Its key lives in memory only.
func (k *Keys) Own() (tls.Certificate, error) {
	key, err := mtls.NewKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template := serverTemplate(BootstrapName, time.Now().Add(2*clockSkew))
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	cert, err := k.bootstrapCA.sign(template, key.Public())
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
	token.Certificate, err = k.Provisional(id, public, until)
	return token, err
}
