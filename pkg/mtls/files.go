package mtls

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// Files names a client's PEM files.
type Files struct {
	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// FilesIn gives the usual names within dir.
func FilesIn(dir string) Files {
	return Files{filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
}

// Holder says whose the certificate is, even if it has expired.
func (f Files) Holder() (Identity, error) {
	_, id, err := f.loadPair()
	return id, err
}

func (f Files) loadPair() (pair tls.Certificate, id Identity, err error) {
	if f.CAFile == "" || f.CertFile == "" || f.KeyFile == "" {
		return pair, id, errors.New("tls needs ca_file, cert_file and key_file; `pgpillar key issue` writes them")
	}
	if pair, err = tls.LoadX509KeyPair(f.CertFile, f.KeyFile); err == nil {
		id, err = IdentityOf(pair.Leaf)
	}
	if err != nil {
		err = fmt.Errorf("loading %s: %w", f.CertFile, err)
	}
	return pair, id, err
}

// Load returns a client's TLS configuration, and who it is.
func (f Files) Load() (*tls.Config, Identity, error) {
	pair, id, err := f.loadPair()
	if err != nil {
		return nil, Identity{}, err
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return nil, Identity{}, fmt.Errorf("%s expired on %s; get another with `pgpillar key issue --replace`", f.CertFile, pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	authority, err := os.ReadFile(f.CAFile)
	if err != nil {
		return nil, Identity{}, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, Identity{}, fmt.Errorf("%s holds no PEM certificate", f.CAFile)
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: roots}, id, nil
}

// Write stores the authority's and the client's certificates, given as DER, and the client's key.
func (f Files) Write(authority, cert []byte, key crypto.PrivateKey) error {
	return errors.Join(WriteCertificate(f.CAFile, authority), WriteCertificate(f.CertFile, cert), WritePrivateKey(f.KeyFile, key))
}

// NewKey makes a key for a certificate.
func NewKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// WriteCertificate stores a DER certificate as PEM.
func WriteCertificate(path string, der []byte) error {
	return writePEM(path, "CERTIFICATE", der, 0o644)
}

// WritePrivateKey stores key as PKCS #8, for its owner alone.
func WritePrivateKey(path string, key crypto.PrivateKey) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return writePEM(path, "PRIVATE KEY", der, 0o600)
}

// WritePublicKey stores key as PKIX.
func WritePublicKey(path string, key crypto.PublicKey) error {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return err
	}
	return writePEM(path, "PUBLIC KEY", der, 0o644)
}

func writePEM(path, kind string, der []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), mode)
}

// ReadKey reads a PEM key of type K: what WritePrivateKey or WritePublicKey stored.
func ReadKey[K any](path string) (key K, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return key, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return key, fmt.Errorf("%s holds no PEM key", path)
	}
	parse := x509.ParsePKCS8PrivateKey
	if block.Type == "PUBLIC KEY" {
		parse = x509.ParsePKIXPublicKey
	}
	parsed, err := parse(block.Bytes)
	if err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	key, ok := parsed.(K)
	if !ok {
		return key, fmt.Errorf("%s holds a %T where a %T is needed", path, parsed, key)
	}
	return key, nil
}
