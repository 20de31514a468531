package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const (
	authorityLife = 10 * 365 * 24 * time.Hour

	certFile    = "ca.pem"
	keyFile     = "ca-key.pem"
	vaultFile   = "vault-path"
	signingFile = "signing-key.pem"
)

// generation is an authority and a signing key.
type generation struct {
	// chain is the issuing certificate, and then any above it.
	chain []*x509.Certificate
	// Either key signs certificates, or the role at vaultPath does.
	key       crypto.PrivateKey
	vaultPath string
	signing   ed25519.PrivateKey
}

func builtIn() (*generation, error) {
	key, err := mtls.NewKey()
	if err != nil {
		return nil, err
	}
	// The random part lets TLS tell one authority from another by name.
	return selfSigned(key, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "pgpillar CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(authorityLife),
	})
}

func selfSigned(key crypto.Signer, template *x509.Certificate) (*generation, error) {
	template.KeyUsage, template.BasicConstraintsValid, template.IsCA, template.MaxPathLenZero = x509.KeyUsageCertSign, true, true, true
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return newGeneration(der, key, "")
}

func newGeneration(chain []byte, key crypto.PrivateKey, vaultPath string) (g *generation, err error) {
	g = &generation{key: key, vaultPath: vaultPath}
	if g.chain, err = x509.ParseCertificates(chain); err != nil || len(g.chain) == 0 || !g.chain[0].IsCA {
		return nil, errors.Join(errors.New("the first certificate does not belong to a certificate authority"), err)
	}
	_, g.signing, err = ed25519.GenerateKey(nil)
	return g, err
}

func fromFiles(certFile, keyFile string) (*generation, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return newGeneration(slices.Concat(pair.Certificate...), pair.PrivateKey, "")
}

func (g *generation) write(dir string) (err error) {
	if g.key != nil {
		err = mtls.WritePrivateKey(filepath.Join(dir, keyFile), g.key)
	} else {
		err = mtls.WriteFile(filepath.Join(dir, vaultFile), []byte(g.vaultPath), 0o600)
	}
	return errors.Join(err,
		mtls.WritePrivateKey(filepath.Join(dir, signingFile), g.signing),
		mtls.WriteCertificate(filepath.Join(dir, certFile), slices.Concat(g.issuers()...)),
	)
}

func (g *generation) issuers() (der [][]byte) {
	for _, cert := range g.chain {
		der = append(der, cert.Raw)
	}
	return der
}
