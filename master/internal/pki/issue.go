package pki

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// clockSkew lets a host whose clock is behind accept a fresh certificate.
const clockSkew = time.Hour

// Holder is a key to certify.
type Holder struct {
	Key *ecdsa.PublicKey
	// PKIX is the same key as DER, and csr the proof that Vault wants.
	PKIX, csr []byte
}

// ParseHolder reads a certificate request, and checks its signature.
func ParseHolder(csr []byte) (Holder, error) {
	request, err := x509.ParseCertificateRequest(csr)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return Holder{}, fmt.Errorf("the certificate request: %w", err)
	}
	// A role in Vault may be set to copy them.
	if len(request.Subject.Names) > 0 || len(request.Extensions) > 0 {
		return Holder{}, errors.New("the certificate request must have no subject and no extension")
	}
	key, ok := request.PublicKey.(*ecdsa.PublicKey)
	if !ok {
		return Holder{}, errors.New("the public key must be an ECDSA key")
	}
	return Holder{key, request.RawSubjectPublicKeyInfo, csr}, nil
}

// HolderOf is for a key that is at hand.
func HolderOf(key *ecdsa.PrivateKey) (Holder, error) {
	csr, err := mtls.Request(key)
	if err != nil {
		return Holder{}, err
	}
	return ParseHolder(csr)
}

// Issue returns a client's certificate and its issuers, as DER end to end. It ends with the authority's at the latest.
func (k *Keys) Issue(ctx context.Context, id mtls.Identity, holder Holder, until time.Time) ([]byte, error) {
	chain, err := k.issue(ctx, k.ring.Load().current, clientTemplate(id, until), holder)
	return slices.Concat(chain...), err
}

// Server is an endorsed certificate for a broker, with a new key.
func (k *Keys) Server(ctx context.Context, host string, until time.Time) (tls.Certificate, error) {
	return k.withNewKey(ctx, k.ring.Load().current, serverTemplate(host, until))
}

// Route is a certificate for one NATS server's connections to and from the others.
func (k *Keys) Route(ctx context.Context, host string) (tls.Certificate, error) {
	template := serverTemplate(host, k.Authority().NotAfter)
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	return k.withNewKey(ctx, k.ring.Load().current, template)
}

// Issued tells whether cert is from the authority that issues now.
func (k *Keys) Issued(cert *x509.Certificate) bool {
	return cert.CheckSignatureFrom(k.Authority()) == nil
}

// Serves tells whether a broker's cert is from the authority and the signing key that are used now.
func (k *Keys) Serves(cert *x509.Certificate) bool {
	r := ring{trusted: []*generation{k.ring.Load().current}}
	return k.Issued(cert) && r.trust().Endorses(cert)
}

// Good is the time until cert must be renewed, after a third of its life. It is zero if the authority or the lifetime has changed.
func (k *Keys) Good(cert *x509.Certificate, life time.Duration) time.Duration {
	left := time.Until(cert.NotAfter)
	switch {
	case !k.Issued(cert) || left > life+clockSkew:
		return 0
	case k.Authority().NotAfter.Sub(cert.NotAfter) < time.Minute: // Another would last no longer.
		return left
	}
	return left - min(life, cert.NotAfter.Sub(cert.NotBefore))/3*2
}

func clientTemplate(id mtls.Identity, until time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "pgpillar " + string(id.Kind)}, NotAfter: until,
		URIs: []*url.URL{id.URI()}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
}

func serverTemplate(host string, until time.Time) *x509.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "pgpillar broker"}, NotAfter: until, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return template
}

// withNewKey endorses a template that names no identity, which is a broker's.
func (k *Keys) withNewKey(ctx context.Context, g *generation, template *x509.Certificate) (cert tls.Certificate, err error) {
	key, err := mtls.NewKey()
	if err != nil {
		return cert, err
	}
	holder, err := HolderOf(key)
	if err == nil && template.URIs == nil {
		template.URIs = make([]*url.URL, 1)
		template.URIs[0], err = wire.Endorse(g.signing, holder.PKIX)
	}
	if err == nil {
		cert.Certificate, err = k.issue(ctx, g, template, holder)
	}
	if err == nil {
		cert.PrivateKey = key
		cert.Leaf, err = x509.ParseCertificate(cert.Certificate[0])
	}
	return cert, err
}

// issue returns only a certificate that will work, whatever a role or a constraint has made of the template.
func (k *Keys) issue(ctx context.Context, g *generation, template *x509.Certificate, holder Holder) (chain [][]byte, err error) {
	if end := g.chain[0].NotAfter.Add(-30 * time.Second); template.NotAfter.After(end) {
		template.NotAfter = end
	}
	if chain = make([][]byte, 1); g.key != nil {
		chain[0], err = g.sign(template, holder.Key)
	} else {
		chain, err = k.askVault(ctx, g.vaultPath, template, holder)
	}
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return nil, err
	}
	r := ring{trusted: []*generation{g}}
	options := x509.VerifyOptions{Roots: r.trust().Pool(), KeyUsages: template.ExtKeyUsage[:1], CurrentTime: cert.NotAfter}
	if _, err := cert.Verify(options); err != nil {
		return nil, fmt.Errorf("a new certificate is not valid under the authority %q (%w); if the authority has changed, run `pgpillar key rollover start`", g.chain[0].Subject, err)
	}
	if !holder.Key.Equal(cert.PublicKey) || len(cert.URIs) != 1 || cert.URIs[0].Host+cert.URIs[0].Path != template.URIs[0].Host+template.URIs[0].Path {
		return nil, errors.New("the certificate from Vault lacks the name that was asked for; give the role use_csr_sans=false")
	}
	return append(chain[:1], g.issuers()...), nil
}

func (g *generation) sign(template *x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	template.NotBefore, template.KeyUsage = time.Now().Add(-clockSkew), x509.KeyUsageDigitalSignature
	return x509.CreateCertificate(rand.Reader, template, g.chain[0], key, g.key)
}
