package master

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/broker"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/pillar/secrets"
)

const (
	// ServersDir is the folder within a master's that holds one for each external NATS server.
	ServersDir = "nats"

	routeKeysDir = keysDir + "/routes"
	routePort    = "6222"
)

// NATSConfig is the `nats` key of master.yaml. With no servers, the master runs a broker of its own and is alone.
type NATSConfig struct {
	// Servers are HOST:PORT for clients, and Routes the same servers' HOST:PORT for each other.
	Servers []string `yaml:"servers"`
	Routes  []string `yaml:"routes"`
	// Lease is how long the active master may be silent before another takes over.
	Lease time.Duration `yaml:"lease"`
}

func (c NATSConfig) external() bool { return len(c.Servers) > 0 }

func (c NATSConfig) urls() (urls []string) {
	for _, server := range c.Servers {
		urls = append(urls, "tls://"+server)
	}
	return urls
}

func (c NATSConfig) routes() []string {
	routes := c.Routes
	for _, server := range c.Servers[min(len(routes), len(c.Servers)):] {
		host, _, _ := net.SplitHostPort(server) // validate reports a bad one.
		routes = append(routes, net.JoinHostPort(host, routePort))
	}
	return routes
}

func (c NATSConfig) validate() error {
	switch {
	case c.external() && len(c.Servers) < 3:
		return errors.New("nats.servers needs at least three servers, so that the loss of one leaves a majority")
	case len(c.Routes) > 0 && len(c.Routes) != len(c.Servers):
		return errors.New("nats.routes needs one address for each of nats.servers")
	case c.Lease < 3*time.Second:
		return errors.New("nats.lease must be at least 3s")
	}
	addresses := slices.Concat(c.Servers, c.routes())
	for i, address := range addresses {
		if slices.Index(addresses, address) < i {
			return fmt.Errorf("nats: two listeners would share %s; give each server and each route a port of its own", address)
		}
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
			return fmt.Errorf("nats: %q is not HOST:PORT, such as nats1.example.com:4222", address)
		}
	}
	return nil
}

func (c Config) broker(keys *pki.Keys, log *slog.Logger) broker.Config {
	return broker.Config{Servers: c.NATS.urls(), Listen: c.Listen, StoreDir: c.path(storeDir), Keys: keys, Logger: log}
}

// WriteServers writes the configuration and certificates of each external NATS server, over any that are there.
func WriteServers(ctx context.Context, config Config) error {
	if !config.NATS.external() {
		return errors.New("nats.servers is empty, so the master runs its own broker")
	}
	if _, err := os.Stat(config.path(routeKeysDir)); errors.Is(err, fs.ErrNotExist) {
		if err := pki.Create(config.path(routeKeysDir)); err != nil {
			return err
		}
	}
	keys, keysErr := pki.Load(config.path(keysDir))
	routeKeys, routeErr := pki.Load(config.path(routeKeysDir))
	if err := errors.Join(keysErr, routeErr); err != nil {
		return err
	}
	resolver, err := secrets.NewResolver(secrets.Config{Vault: config.Secrets.Vault}, nil)
	if err != nil {
		return err
	}
	defer resolver.Close()
	keys.Vault = resolver
	return broker.WriteServers(ctx, config.path(ServersDir), config.NATS.Servers, config.NATS.routes(), keys, routeKeys)
}
