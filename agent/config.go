package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Config is agent.yaml. The node's name and cluster come from its certificate.
type Config struct {
	wire.Endpoint `yaml:",inline"`
	// SealKeyFile opens this node's bundles, and SigningKeyFile is the public key that must have signed them.
	SealKeyFile    string `yaml:"seal_key_file"`
	SigningKeyFile string `yaml:"signing_key_file"`

	// DSN reaches the local PostgreSQL as a superuser.
	DSN string `yaml:"dsn"`
	// ProtectedRoles add to the built-in ones. No bundle overrides them.
	ProtectedRoles []string `yaml:"protected_roles"`

	// StateDir holds the sealed bundle, and events that could not go into the ledger.
	StateDir string `yaml:"state_dir"`
	// Interval is the time between drift checks, and between pulls.
	Interval time.Duration `yaml:"interval"`

	HTTP daemon.HTTPConfig `yaml:"http"`
	Log  daemon.LogConfig  `yaml:"log"`
}

// LoadConfig reads a configuration file over the defaults.
func LoadConfig(file string) (Config, error) {
	c := Config{DSN: "dbname=postgres", StateDir: "state", Interval: time.Minute, HTTP: daemon.HTTPConfig{Listen: "127.0.0.1:9471"}}
	_, err := daemon.ReadConfig(file, &c,
		&c.TLS.CAFile, &c.TLS.CertFile, &c.TLS.KeyFile, &c.SealKeyFile, &c.SigningKeyFile, &c.StateDir, &c.HTTP.CertFile, &c.HTTP.KeyFile)
	if err != nil {
		return c, err
	}
	if err := c.validate(); err != nil {
		return c, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

func (c Config) validate() error {
	switch {
	case c.SealKeyFile == "" || c.SigningKeyFile == "":
		return errors.New("seal_key_file and signing_key_file are needed; `pgpillar key issue agent/CLUSTER/NODE` writes them")
	case c.StateDir == "":
		return errors.New("state_dir cannot be empty")
	case c.Interval <= 0:
		return errors.New("interval must be a positive duration, such as 1m")
	}
	return nil
}
