package mtls

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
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
	_, id, err := f.Pair()
	return id, err
}

// Pair reads the certificate and its key, even if it has expired.
func (f Files) Pair() (pair tls.Certificate, id Identity, err error) {
	if f.CAFile == "" || f.CertFile == "" || f.KeyFile == "" {
		return pair, id, errors.New("tls needs ca_file, cert_file and key_file; `pgpillar-agent join` or `pgpillar key issue` writes them")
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
	pair, id, err := f.Pair()
	if err != nil {
		return nil, Identity{}, err
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		next := "get another with `pgpillar key issue --replace`"
		if id.Kind == Agent {
			next = "run `pgpillar-agent join` again with a new token"
		}
		return nil, Identity{}, fmt.Errorf("%s expired on %s; %s", f.CertFile, pair.Leaf.NotAfter.Format(time.DateOnly), next)
	}
	roots, err := ReadPool(f.CAFile)
	if err != nil {
		return nil, Identity{}, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: roots}, id, nil
}

// Write stores the authorities and the client's chain, each given as DER end to end, and the client's key.
func (f Files) Write(authorities, chain []byte, key crypto.PrivateKey) error {
	return errors.Join(WriteCertificate(f.CAFile, authorities), WriteCertificate(f.CertFile, chain), WritePrivateKey(f.KeyFile, key))
}

// ReadPool reads the certificate authorities in a PEM file.
func ReadPool(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, err
}

// NewKey makes a key for a certificate.
func NewKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// Request is a certificate request that proves key and claims nothing: the master chooses the names.
func Request(key crypto.PrivateKey) ([]byte, error) {
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// WriteCertificate stores certificates, given as DER end to end, as PEM.
func WriteCertificate(path string, der []byte) error {
	certs, err := x509.ParseCertificates(der)
	if err != nil || len(certs) == 0 {
		return errors.Join(fmt.Errorf("there is no certificate to write to %s", path), err)
	}
	var text []byte
	for _, cert := range certs {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return WriteFile(path, text, 0o644)
}

// ReadCertificate returns what WriteCertificate was given.
func ReadCertificate(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return slices.Concat(Blocks(text, "CERTIFICATE")...), err
}

// Blocks returns the contents of the PEM blocks of one kind.
func Blocks(text []byte, kind string) (contents [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			contents = append(contents, block.Bytes)
		}
	}
	return contents
}

// WritePrivateKey stores key as PKCS #8, for its owner alone.
func WritePrivateKey(path string, key crypto.PrivateKey) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
}

// WriteFile replaces a file at once, unless it holds content already. What root
// writes goes to the folder's owner, whose daemon must read and renew it.
func WriteFile(path string, content []byte, mode os.FileMode) error {
	if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
		return nil
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	folder, err := os.Stat(dir)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // The error that matters is returned.
	if owner, known := folder.Sys().(*syscall.Stat_t); known && os.Geteuid() == 0 && owner.Uid != 0 {
		err = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	if err == nil {
		_, err = file.Write(content)
	}
	if err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// KeepKey reads the private key at path, or makes and stores one if there is none.
func KeepKey[K any](path string, generate func() (K, error)) (K, error) {
	key, err := ReadKey[K](path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if key, err = generate(); err != nil {
		return key, err
	}
	return key, WritePrivateKey(path, key)
}

// ReadKey reads a PEM key of type K: a private key as PKCS #8, or a public one as PKIX.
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
