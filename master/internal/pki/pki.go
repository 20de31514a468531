// Package pki holds the master's own keys: a root key that never changes, and
// the certificate authority and the signing key, which are rolled over together.
//
// A certificate opens a connection and grants nothing, since others may get
// one from the same authority. Peers are known by their enrolled keys, the
// broker by the signing key's endorsement, and masters by keys derived from the root.
package pki

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	rootFile  = "root-key.pem"
	stateFile = "state.json"
	// first is the generation that lies in the folder itself. Later ones have a folder each.
	first = "."
)

// Keys issue certificates and sign bundles with the current generation. Whoever has them controls the fleet.
type Keys struct {
	// Vault must be set before an authority that is in Vault is used.
	Vault     Certifier
	Folder    Folder
	Bootstrap BootstrapCA

	root ed25519.PrivateKey
	ring atomic.Pointer[ring]
}

// State names the generation that is used and, during a rollover, the other one that is trusted.
type State struct {
	Current string `json:"current"`
	Other   string `json:"other,omitempty"`
	// Switched is set once Other is the older.
	Switched bool `json:"switched,omitempty"`
}

type ring struct {
	State
	current *generation
	// trusted has the older first, so that Trust is the same before and after the switch.
	trusted []*generation
}

// Create writes new keys into dir.
func Create(dir string) error {
	g, err := builtIn()
	if err != nil {
		return err
	}
	k := &Keys{Folder: Folder{dir}}
	if _, k.root, err = ed25519.GenerateKey(nil); err != nil {
		return err
	}
	return errors.Join(g.write(dir), k.writeState(State{Current: first}))
}

// Load reads what Create wrote, as rollovers have left it.
func Load(dir string) (k *Keys, err error) {
	k = &Keys{Folder: Folder{dir}}
	root := rootFile
	if _, err := os.Stat(filepath.Join(dir, stateFile)); errors.Is(err, fs.ErrNotExist) {
		root = signingFile // A folder from before there were rollovers.
	}
	if k.root, err = mtls.ReadKey[ed25519.PrivateKey](filepath.Join(dir, root)); err != nil {
		return nil, fmt.Errorf("loading the master's keys, which `pgpillar master init` makes: %w", err)
	}
	if k.Bootstrap.ca, err = deriveBootstrapCA(k); err != nil {
		return nil, err
	}
	return k, k.Reload()
}

// Reload reads a folder that was copied from another master.
func (k *Keys) Reload() error {
	state := State{Current: first}
	text, err := os.ReadFile(filepath.Join(k.Folder.dir, stateFile))
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", filepath.Join(k.Folder.dir, stateFile), err)
	}
	if r := k.ring.Load(); r != nil && r.State == state {
		return nil
	}
	r, err := k.Folder.readRing(state)
	if err == nil {
		k.ring.Store(r)
	}
	return err
}

func (k *Keys) writeState(state State) error {
	text, err := json.Marshal(state)
	if err == nil {
		err = mtls.WritePrivateKey(filepath.Join(k.Folder.dir, rootFile), k.root)
	}
	if err != nil {
		return err
	}
	return mtls.WriteFile(filepath.Join(k.Folder.dir, stateFile), text, 0o600)
}

// Derive gives a secret key for one purpose, the same for ever.
func (k *Keys) Derive(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, k.root.Seed(), nil, purpose, sha256.Size)
}

// Authority is the one that issues now.
func (k *Keys) Authority() *x509.Certificate { return k.ring.Load().current.chain[0] }

// SigningKey signs bundles.
func (k *Keys) SigningKey() ed25519.PrivateKey { return k.ring.Load().current.signing }

// Trust holds the authorities and signing keys that peers must trust.
func (k *Keys) Trust() wire.Trust { return k.ring.Load().trust() }

func (r *ring) trust() (trust wire.Trust) {
	for _, g := range r.trusted {
		trust.Authority = append(trust.Authority, g.chain[0].Raw...)
		trust.SigningKey = append(trust.SigningKey, g.signing.Public().(ed25519.PublicKey)...)
	}
	return trust
}

// Sign gives a grant the present Trust, and signs it with each of that one's keys.
func (k *Keys) Sign(grant enrolment.Grant) (enrolment.SignedGrant, error) {
	r := k.ring.Load()
	var keys []ed25519.PrivateKey
	for _, g := range r.trusted {
		keys = append(keys, g.signing)
	}
	grant.Trust = r.trust()
	return grant.Sign(keys...)
}
