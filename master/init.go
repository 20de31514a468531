package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pillar/secrets"
)

const configTemplate = `# The pgpillar master. Relative paths start at this file's folder.

%s
pillar:
  url: %s
  # Empty is the branch that the repository's HEAD names.
  branch: %s
  # For https:
  # token_file: git-token
  # For ssh:
  # ssh_key_file: git-key
  # known_hosts_file: known_hosts
poll_interval: %s

gpg:
  key_files: [%s]

# /metrics, /healthz, /readyz and, given a secret, /webhook.
http:
  listen: %s
# webhook_secret_file: webhook-secret

# audit:
#   retention: 8760h
`

const (
	embeddedTemplate = `# Where the broker listens, and the name by which agents and operators reach it.
listen: %s
address: %s
`
	externalTemplate = `# The NATS cluster. Of the masters that share it, one is active.
nats:
  servers: [%s]
  routes: [%s]
  lease: %s
`
)

// InitOptions are the choices in a new master's configuration. Only the pillar's URL has no default.
type InitOptions struct {
	PillarURL, Branch string
	Listen, Address   string
	HTTPListen        string
	// ConfigFile is where the configuration goes, if not into the folder.
	ConfigFile string
	// Servers and Routes are those of NATSConfig.
	Servers, Routes []string
}

// Init makes dir a master's folder: its keys, the public key for the pillar's
// secrets, the first operator's configuration, and last of all its own.
func Init(dir string, options InitOptions) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	config, err := options.config(dir)
	if err != nil {
		return err
	}
	for _, name := range []string{ConfigFile, keysDir} {
		if _, err := os.Stat(config.path(name)); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fmt.Errorf("%s exists, and a master's keys are never replaced; choose another folder", config.path(name)))
		}
	}
	file, keyFile, dataDir := config.path(ConfigFile), gpgKeyFile, ""
	if options.ConfigFile != "" {
		file, keyFile, dataDir = options.ConfigFile, quote(config.path(gpgKeyFile)), "# Keys, store, audit trail and git cache.\ndata_dir: "+quote(dir)+"\n\n"
		if err := checkBlank(file); err != nil {
			return err
		}
	}
	if err := createKeys(config); err != nil {
		return err
	}
	broker := fmt.Sprintf(embeddedTemplate, quote(config.Listen), quote(config.Address))
	if nats := config.NATS; nats.external() {
		if err := WriteServers(context.Background(), config); err != nil {
			return err
		}
		broker = fmt.Sprintf(externalTemplate, quote(nats.Servers...), quote(nats.routes()...), nats.Lease)
	}
	text := fmt.Sprintf(configTemplate, dataDir+broker, quote(config.Pillar.URL), quote(config.Pillar.Branch),
		config.PollInterval, keyFile, quote(config.HTTP.Listen))
	return errors.Join(os.WriteFile(file, []byte(text), 0o600), handOver(dir))
}

func quote(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text) // YAML reads Go's escapes.
	}
	return strings.Join(quoted, ", ")
}

func (o InitOptions) config(dir string) (Config, error) {
	c := defaults()
	c.DataDir, c.NATS.Servers, c.NATS.Routes = dir, o.Servers, o.Routes
	c.Listen, c.HTTP.Listen = cmp.Or(o.Listen, c.Listen), cmp.Or(o.HTTPListen, c.HTTP.Listen)
	c.Pillar = git.Config{URL: o.PillarURL, Branch: o.Branch}
	here, err := os.Getwd()
	if err != nil {
		return c, err
	}
	c.Pillar.ResolvePaths(here)

	if c.Address = o.Address; c.Address == "" {
		c.Address, _, _ = net.SplitHostPort(c.Listen) // validate reports a bad one.
		if c.Address == "" || net.ParseIP(c.Address).IsUnspecified() {
			c.Address, err = os.Hostname()
		}
	}
	return c, cmp.Or(err, c.validate())
}

func createKeys(config Config) error {
	if err := pki.Create(config.path(keysDir)); err != nil {
		return err
	}
	keys, err := pki.Load(config.path(keysDir))
	if err != nil {
		return err
	}
	private, public, err := secrets.GenerateKey("pgpillar master")
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(config.Listen) // It has been validated.
	return errors.Join(renewAdmin(context.Background(), config, keys), config.writeOperatorFile(config.url(port)),
		os.WriteFile(config.path(gpgKeyFile), []byte(private.Reveal()), 0o600),
		os.WriteFile(config.path(secrets.PublicKeyFile), []byte(public), 0o644),
	)
}
