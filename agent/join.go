package agent

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/agent/internal/patroni"
	"github.com/pgpillar/pgpillar/agent/internal/pgbouncer"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/textfile"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	defaultStateDir = "/var/lib/pgpillar-agent"
	defaultPatroni  = "/etc/patroni/config.yml"

	joinedTemplate = `# Written by pgpillar-agent join. The keys are in the state folder, where they renew themselves.
master: %q
tls:
  ca_file: %q
  cert_file: %q
  key_file: %q
signing_key_file: %q
seal_key_file: %q
state_dir: %q

%s
# The local PostgreSQL, as a superuser. With Patroni, this adds to what patroni.yml says.
dsn: %q
`
)

// JoinOptions are those of `pgpillar-agent join`. What is empty comes from ConfigFile, or has a default.
type JoinOptions struct {
	ConfigFile, StateDir  string
	Patroni, StandbyScope string
	Standalone            bool
	DSN, Name             string
}

// Joined is the state of a node after it has asked to join.
type Joined struct {
	Node        mtls.Identity      `json:"identity"`
	Fingerprint string             `json:"fingerprint"`
	State       enrolment.KeyState `json:"state"`
	// Warnings are about the node, and do not stop it from joining.
	Warnings []string `json:"warnings,omitempty"`
}

// Join makes the node's keys, asks the master to enrol them and writes the
// configuration. Keys and a configuration that are there already are kept.
func Join(ctx context.Context, text string, options JoinOptions) (joined Joined, err error) {
	token, cluster, err := enrolment.ParseJoinToken(text)
	if err != nil {
		return joined, err
	}
	config, fresh, err := options.config(token.Master)
	if err != nil {
		return joined, err
	}
	if joined.Node, err = config.identity(cluster, options.Name); err != nil {
		return joined, err
	}
	if err := config.PgBouncer.Unlisted(); err != nil {
		joined.Warnings = append(joined.Warnings, err.Error()+"; "+pgbouncer.HowToList)
	}
	key, keyErr := mtls.KeepKey(config.TLS.KeyFile, mtls.NewKey)
	sealKey, sealErr := mtls.KeepKey(config.SealKeyFile, func() (*ecdh.PrivateKey, error) { return ecdh.X25519().GenerateKey(rand.Reader) })
	if err := cmp.Or(keyErr, sealErr); err != nil {
		return joined, fmt.Errorf("making the node's keys: %w; run this as root, or name another folder with --state-dir", err)
	}
	publicKey, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return joined, err
	}
	joined.Fingerprint, joined.State, token.Master = mtls.Fingerprint(publicKey, sealKey.PublicKey().Bytes()), enrolment.KeyAccepted, config.Master
	grant, err := token.Join(ctx, joined.Node.Name, key, sealKey.PublicKey().Bytes())
	if err != nil {
		return joined, fmt.Errorf("%w (this node's fingerprint is %s)", err, joined.Fingerprint)
	}
	if grant.Pending {
		joined.State = enrolment.KeyPending
	}
	if err := config.Keep(grant.Trust, grant.Certificate); err != nil || !fresh {
		return joined, err
	}
	return joined, config.write(options.ConfigFile)
}

// config is fresh if the file is missing or, as a package leaves it, holds only comments.
func (o JoinOptions) config(master string) (c Config, fresh bool, err error) {
	for _, path := range []*string{&o.StateDir, &o.Patroni} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return c, false, err
			}
		}
	}
	text, err := os.ReadFile(o.ConfigFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, false, err
	}
	if regexp.MustCompile(`(?m)^\s*[^#\s]`).Match(textfile.Decode(text)) {
		if c, err = LoadConfig(o.ConfigFile); err == nil && o.contradicts(c) {
			err = fmt.Errorf("%s differs from these flags, and is never written over; edit or remove it", o.ConfigFile)
		}
		return c, false, err
	}
	if regexp.MustCompile(`(?i)password\s*=|://[^/@]*:[^/@]*@`).MatchString(o.DSN) {
		return c, false, errors.New("the configuration is readable by all, so --dsn may hold no password; use peer authentication, or passfile=FILE")
	}
	c = Config{StateDir: cmp.Or(o.StateDir, defaultStateDir), Standalone: o.Standalone, DSN: cmp.Or(o.DSN, "dbname=postgres")}
	c.Endpoint, c.SealKeyFile = wire.EndpointIn(master, c.StateDir), filepath.Join(c.StateDir, "seal-key.pem")
	if !c.Standalone {
		c.Patroni = patroni.Settings{ConfigFile: cmp.Or(o.Patroni, defaultPatroni), StandbyScope: o.StandbyScope}
	}
	return c, true, nil
}

func (o JoinOptions) contradicts(c Config) bool {
	differs := func(flag, key string) bool { return flag != "" && flag != key }
	return differs(o.StateDir, c.StateDir) || differs(o.Patroni, c.Patroni.ConfigFile) || differs(o.DSN, c.DSN) ||
		differs(o.StandbyScope, c.Patroni.StandbyScope) || o.Standalone && !c.Standalone
}

// identity takes the name from the flag, an earlier certificate, Patroni or the host, in that order.
func (c Config) identity(cluster, name string) (id mtls.Identity, err error) {
	own, _ := os.Hostname() // An empty name is refused below.
	if !c.Standalone {
		member, err := patroni.Open(c.Patroni)
		if errors.Is(err, patroni.ErrCitus) {
			return id, err
		} else if err != nil {
			return id, fmt.Errorf("%w; name Patroni's configuration with --patroni FILE, or pass --standalone if there is none", err)
		}
		if err := member.CheckScope(cluster, c.Patroni.StandbyScope); err != nil {
			return id, err
		}
		own = member.Name
	}
	earlier, unenrolled := c.TLS.Holder()
	id, err = mtls.ParseIdentity(string(mtls.Agent) + "/" + cluster + "/" + cmp.Or(name, earlier.Name, own))
	if err == nil && unenrolled == nil && earlier != id {
		err = fmt.Errorf("this node has joined as %s; to make it %s, stop the agent and empty %s", earlier, id, c.StateDir)
	}
	return id, err
}

func (c Config) write(file string) error {
	leader := "# No Patroni manages this server, so the agent writes whenever it is not in recovery.\nstandalone: true"
	if !c.Standalone {
		leader = fmt.Sprintf("# The agent writes only while this Patroni calls its node the leader.\npatroni:\n  config_file: %q", c.Patroni.ConfigFile)
	}
	if scope := c.Patroni.StandbyScope; scope != "" {
		leader += fmt.Sprintf("\n  standby_scope: %q", scope)
	}
	text := fmt.Appendf(nil, joinedTemplate, c.Master, c.TLS.CAFile, c.TLS.CertFile, c.TLS.KeyFile, c.SigningKeyFile, c.SealKeyFile, c.StateDir, leader, c.DSN)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(file, text, 0o644, renameio.IgnoreUmask())
}
