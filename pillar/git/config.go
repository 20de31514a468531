package git

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
)

// Config says where a repository is, and how to log in there. The files are
// read at each fetch, so they can be replaced while the master runs.
type Config struct {
	// URL is a local path, https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH.
	URL string `yaml:"url"`
	// Branch defaults to the one that the repository's HEAD names.
	Branch   string `yaml:"branch,omitempty"`
	Username string `yaml:"username,omitempty"`
	// TokenFile and CAFile are for https.
	TokenFile string `yaml:"token_file,omitempty"`
	CAFile    string `yaml:"ca_file,omitempty"`
	// SSHKeyFile and KnownHostsFile are both needed for ssh.
	SSHKeyFile     string `yaml:"ssh_key_file,omitempty"`
	KnownHostsFile string `yaml:"known_hosts_file,omitempty"`
}

// ResolvePaths makes relative paths, a local URL among them, relative to base.
func (c *Config) ResolvePaths(base string) {
	credential.ResolvePaths(base, &c.TokenFile, &c.CAFile, &c.SSHKeyFile, &c.KnownHostsFile)
	if endpoint, err := transport.NewEndpoint(c.URL); err == nil && endpoint.Protocol == "file" && !strings.Contains(c.URL, "://") {
		credential.ResolvePaths(base, &c.URL)
	}
}

// dialer checks the configuration and picks its transport. Its errors do not
// quote the URL, which is safe to show only once it has passed here.
func (c Config) dialer() (dialer, error) {
	if c.URL == "" {
		return nil, errors.New("url is not set")
	}
	endpoint, err := transport.NewEndpoint(c.URL)
	if err != nil {
		return nil, errors.New("url is neither a path nor a valid URL")
	}
	switch endpoint.Protocol {
	case "file":
		return dialLocal(endpoint.Path), nil
	case "https", "http":
		if err := checkHTTP(c.URL); err != nil {
			return nil, err
		}
		if c.SSHKeyFile != "" {
			return nil, errors.New("ssh_key_file is for an ssh url; with https, use token_file")
		}
		return dialHTTP(c, *endpoint)
	case "ssh":
		if endpoint.Password != "" || c.TokenFile != "" {
			return nil, errors.New("an ssh url takes no password or token; use ssh_key_file")
		}
		return dialSSH(c, *endpoint)
	}
	return nil, fmt.Errorf("url has the scheme %q; use https, ssh or a local path", endpoint.Protocol)
}

func checkHTTP(address string) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Host == "":
		return errors.New("url names no host")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return errors.New("url must hold only a host and a path; give the user in username and the password or token in token_file")
	case parsed.Scheme == "http" && parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback():
		return errors.New("url is plain http, so anyone on the way could change the pillar; use https or ssh")
	}
	return nil
}
