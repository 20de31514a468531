package pki

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Config is the `certificates` key of master.yaml.
type Config struct {
	Lifetime time.Duration `yaml:"lifetime"`
	// The rest names the authority that the next rollover switches to. With neither files nor Vault, it makes one.
	CACertFile string `yaml:"ca_cert_file"`
	CAKeyFile  string `yaml:"ca_key_file"`
	VaultMount string `yaml:"vault_mount"`
	VaultRole  string `yaml:"vault_role"`
}

// Validate reads no file.
func (c Config) Validate() error {
	switch {
	case c.Lifetime < 10*time.Second:
		return errors.New("certificates.lifetime must be a duration such as 720h, and at least 10s")
	case (c.CACertFile == "") != (c.CAKeyFile == ""):
		return errors.New("certificates.ca_cert_file and ca_key_file go together")
	case (c.VaultMount == "") != (c.VaultRole == ""):
		return errors.New("certificates.vault_mount and vault_role go together")
	case c.CACertFile != "" && c.VaultMount != "":
		return errors.New("certificates: give the authority's files or its role in Vault, not both")
	}
	return nil
}

// Check reads the authority's files, if any are named.
func (c Config) Check() error {
	if c.CACertFile == "" {
		return nil
	}
	_, err := fromFiles(c.CACertFile, c.CAKeyFile)
	return err
}

func (c Config) vaultPath() string {
	if c.VaultMount == "" {
		return ""
	}
	return c.VaultMount + "/sign/" + c.VaultRole
}

// Follows is false if config names an authority that no rollover has switched to.
func (k *Keys) Follows(config Config) bool {
	g := k.ring.Load().newest()
	if named, err := fromFiles(config.CACertFile, config.CAKeyFile); err == nil {
		return named.chain[0].Equal(g.chain[0])
	}
	return g.vaultPath == config.vaultPath()
}

func (r *ring) newest() *generation { return r.trusted[len(r.trusted)-1] }

// State is the stage of the rollover.
func (k *Keys) State() State { return k.ring.Load().State }

// Prepare writes a new generation, once it has certified a peer and a broker at host. It returns its name.
func (k *Keys) Prepare(ctx context.Context, config Config, host string) (string, error) {
	g, err := k.newAuthority(ctx, config)
	if err != nil {
		return "", fmt.Errorf("the new authority: %w", err)
	}
	until := time.Now().Add(config.Lifetime)
	for _, template := range []*x509.Certificate{trialTemplate(config.Lifetime), serverTemplate(host, until)} {
		cert, err := k.withNewKey(ctx, g, template)
		if err != nil {
			return "", fmt.Errorf("trying the new authority: %w", err)
		}
		if until.Sub(cert.Leaf.NotAfter) > time.Minute {
			return "", fmt.Errorf("the new authority certifies only until %s, which is less than certificates.lifetime; check when the authority expires, and max_ttl in Vault", cert.Leaf.NotAfter.Format(time.RFC3339))
		}
	}
	name := time.Now().UTC().Format(time.DateOnly) + "-" + rand.Text()[:6]
	return name, g.write(filepath.Join(k.Folder.dir, name))
}

func (k *Keys) newAuthority(ctx context.Context, config Config) (*generation, error) {
	switch {
	case config.CACertFile != "":
		return fromFiles(config.CACertFile, config.CAKeyFile)
	case config.VaultMount != "":
		return k.fromVault(ctx, config.vaultPath())
	}
	return builtIn()
}

func trialTemplate(life time.Duration) *x509.Certificate {
	return clientTemplate(mtls.Identity{Kind: mtls.Master, Name: "trial"}, time.Now().Add(life))
}

// Trial is a client's certificate from the newest authority, to learn whether a server takes those.
func (k *Keys) Trial(ctx context.Context) (tls.Certificate, error) {
	return k.withNewKey(ctx, k.ring.Load().newest(), trialTemplate(10*time.Minute))
}

// Adopt brings the folder to state. A master that lacks only the other generation serves without it.
func (k *Keys) Adopt(state State) error {
	r, err := k.Folder.readRing(state)
	if err != nil {
		if r, err = k.Folder.readRing(State{Current: state.Current}); err != nil {
			return fmt.Errorf("the fleet's keys were rolled over; copy the folder %s from the master that did it: %w", filepath.Base(k.Folder.dir), err)
		}
	}
	if err := k.writeState(r.State); err != nil {
		return err
	}
	k.ring.Store(r)
	return nil
}
