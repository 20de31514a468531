package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/patroni"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Config is agent.yaml. The node's name and cluster come from its certificate.
type Config struct {
	wire.Endpoint `yaml:",inline"`
	// SealKeyFile opens this node's bundles.
	SealKeyFile string `yaml:"seal_key_file"`

	// Patroni says who leads, and where PostgreSQL is. Standalone says that there is no Patroni to ask.
	Patroni    patroni.Settings `yaml:"patroni"`
	Standalone bool             `yaml:"standalone"`
	// DSN reaches the local PostgreSQL as a superuser. With Patroni, it adds to what patroni.yml says.
	DSN string `yaml:"dsn"`
	// ProtectedRoles add to the built-in ones. No bundle overrides them.
	ProtectedRoles []string `yaml:"protected_roles"`
	// PgBouncer lists the admin consoles on this node.
	PgBouncer PgBouncers `yaml:"pgbouncer"`

	// StateDir holds the sealed bundle, and events that could not go into the ledger.
	StateDir string `yaml:"state_dir"`
	// Interval is the time between drift checks, and between pulls.
	Interval time.Duration `yaml:"interval"`
	// AuditBacklog is how many events may wait for a master before changes stop.
	AuditBacklog int `yaml:"audit_backlog"`

	HTTP daemon.HTTPConfig `yaml:"http"`
	Log  daemon.LogConfig  `yaml:"log"`
}

// LoadConfig reads a configuration file over the defaults, and settings over that.
func LoadConfig(file string, settings ...daemon.Setting) (Config, error) {
	c := Config{DSN: "dbname=postgres", StateDir: "state", Interval: time.Minute, AuditBacklog: apply.DefaultBacklog, HTTP: daemon.HTTPConfig{Listen: "127.0.0.1:9471"}}
	_, err := daemon.ReadConfigWith(file, settings, &c,
		&c.TLS.CAFile, &c.TLS.CertFile, &c.TLS.KeyFile, &c.SealKeyFile, &c.SigningKeyFile, &c.StateDir, &c.HTTP.CertFile, &c.HTTP.KeyFile,
		&c.Patroni.ConfigFile, &c.Patroni.CAFile, &c.Patroni.CertFile, &c.Patroni.KeyFile)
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
		return errors.New("seal_key_file and signing_key_file are needed; `pgpillar-agent join` writes them")
	case c.Standalone == (c.Patroni != patroni.Settings{}):
		return errors.New("give either patroni.config_file, or `standalone: true` for a PostgreSQL that no Patroni manages")
	case c.AuditBacklog <= 0:
		return errors.New("audit_backlog must be a positive number of events")
	case c.StateDir == "":
		return errors.New("state_dir cannot be empty")
	case c.Interval <= 0:
		return errors.New("interval must be a positive duration, such as 1m")
	}
	return c.PgBouncer.Check()
}
