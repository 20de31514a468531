package vault

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
)

const defaultTimeout = 10 * time.Second

// Config says where Vault is and how to log in. The usual VAULT_* variables fill what is unset.
type Config struct {
	Address   string `yaml:"address,omitempty"`
	Namespace string `yaml:"namespace,omitempty"`
	CAFile    string `yaml:"ca_file,omitempty"`
	// ClientCertFile and ClientKeyFile are for the cert method, and for a listener that demands a certificate.
	ClientCertFile string `yaml:"client_cert_file,omitempty"`
	ClientKeyFile  string `yaml:"client_key_file,omitempty"`
	// Timeout bounds one request.
	Timeout time.Duration `yaml:"timeout,omitempty"`
	Auth    Auth          `yaml:"auth,omitempty"`
}

// ResolvePaths makes relative paths relative to base.
func (c *Config) ResolvePaths(base string) {
	credential.ResolvePaths(base, &c.CAFile, &c.ClientCertFile, &c.ClientKeyFile,
		&c.Auth.TokenFile, &c.Auth.RoleIDFile, &c.Auth.SecretIDFile, &c.Auth.JWTFile)
}

// ErrNoAddress means that Vault is not configured. The library's default address is never tried.
var ErrNoAddress = errors.New("no Vault is configured; set VAULT_ADDR, or vault.address in the master's configuration")

// apiConfig lays c over the environment.
func (c Config) apiConfig() (*api.Config, error) {
	address := cmp.Or(c.Address, os.Getenv(api.EnvVaultAgentAddr), os.Getenv(api.EnvVaultAddress))
	if address == "" {
		return nil, ErrNoAddress
	}
	// The address is shown in errors, so it must hold no password.
	parsed, err := url.Parse(address)
	if err != nil || parsed.User != nil || parsed.RawQuery != "" || !slices.Contains([]string{"https", "http", "unix"}, parsed.Scheme) ||
		(parsed.Host == "" && parsed.Scheme != "unix") {
		return nil, errors.New("the address must have the form https://HOST:PORT")
	}
	if c.Timeout < 0 {
		return nil, errors.New("timeout must not be negative")
	}
	config := api.DefaultConfig()
	if config.Error != nil {
		return nil, fmt.Errorf("a VAULT_* variable is wrong: %w", config.Error)
	}
	config.Address, config.AgentAddress = address, ""
	if c.Timeout != 0 || os.Getenv(api.EnvVaultClientTimeout) == "" {
		config.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	}
	// The master retries, with backoff. Retries here would make each cluster wait for them.
	if os.Getenv(api.EnvVaultMaxRetries) == "" {
		config.MaxRetries = 0
	}
	return config, c.configureTLS(config)
}

func (c Config) configureTLS(config *api.Config) error {
	if c.CAFile != "" {
		certificates, err := credential.Read(c.CAFile)
		if err == nil && len(certificates) == 0 {
			err = fmt.Errorf("%s is empty", c.CAFile)
		}
		if err == nil {
			err = config.ConfigureTLS(&api.TLSConfig{CACertBytes: certificates})
		}
		if err != nil {
			return fmt.Errorf("ca_file: %w", err)
		}
		tlsOf(config).InsecureSkipVerify = false
	}
	certFile := cmp.Or(c.ClientCertFile, os.Getenv(api.EnvVaultClientCert))
	keyFile := cmp.Or(c.ClientKeyFile, os.Getenv(api.EnvVaultClientKey))
	if certFile == "" && keyFile == "" && c.Auth.Method != methodCert {
		return nil
	}
	if certFile == "" || keyFile == "" {
		return errors.New("a client certificate needs both client_cert_file and client_key_file")
	}
	// Read at each handshake, so that a renewed certificate needs no restart.
	load := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		return &pair, nil
	}
	tlsOf(config).GetClientCertificate = load
	_, err := load(nil)
	return err
}

func tlsOf(config *api.Config) *tls.Config {
	return config.HttpClient.Transport.(*http.Transport).TLSClientConfig
}
