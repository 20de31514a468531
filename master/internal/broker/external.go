package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const serverTemplate = `# Written by pgpillar for nats-server 2.15 or later. Run it in this folder: nats-server -c nats-server.conf
server_name: pgpillar-%d
listen: %q

tls {
  cert_file: cert.pem
  key_file: key.pem
  ca_file: ca.pem
  min_version: "1.3"
  timeout: 10
  # Without the mapping, any client could claim to be a master by name.
  verify_and_map: true
  # A fleet that returns all at once would otherwise outrun the masters' answers.
  connection_rate_limit: 200
}

# A route sees every account, so routes have an authority of their own, which certifies no agent.
cluster {
  name: pgpillar
  listen: %q
  routes: [%s]
  no_advertise: true
  tls {
    cert_file: route-cert.pem
    key_file: route-key.pem
    ca_file: route-ca.pem
  }
}

jetstream {
  store_dir: data
  sync_interval: always
}

# A master that hangs is dropped within half a minute.
ping_interval: 10s

%s`

// WriteServers writes a folder for each server of a cluster, named 1, 2 and so on. clients and routes are the servers' HOST:PORT.
func WriteServers(ctx context.Context, dir string, clients, routes []string, keys, routeKeys *pki.Keys) error {
	accounts, err := accountsConfig(keys)
	if err != nil {
		return err
	}
	urls := make([]string, len(routes))
	for i, route := range routes {
		urls[i] = strconv.Quote("tls://" + route)
	}
	for i := range clients {
		folder := filepath.Join(dir, strconv.Itoa(i+1))
		clientHost, clientListen := listenFor(clients[i])
		routeHost, routeListen := listenFor(routes[i])
		cert, certErr := keys.Server(ctx, clientHost, keys.Authority().NotAfter) // A stock server cannot renew its own.
		routeCert, routeErr := routeKeys.Route(ctx, routeHost)
		if err := errors.Join(certErr, routeErr); err != nil {
			return err
		}
		text := fmt.Appendf(nil, serverTemplate, i+1, clientListen, routeListen, strings.Join(urls, ", "), accounts)
		err := errors.Join(writeCert(folder, "", keys.Clients(), cert), writeCert(folder, "route-", routeKeys.Trust(), routeCert))
		if err = errors.Join(err, os.WriteFile(filepath.Join(folder, "nats-server.conf"), text, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// listenFor binds an IP address as it is. A name may not stand for one of the host's own, so that takes them all.
func listenFor(address string) (host, listen string) {
	host, port, _ := net.SplitHostPort(address) // It has been validated.
	if net.ParseIP(host) != nil || host == "localhost" {
		return host, address
	}
	return host, net.JoinHostPort("0.0.0.0", port)
}

func writeCert(dir, prefix string, trust wire.Trust, cert tls.Certificate) error {
	path := func(name string) string { return filepath.Join(dir, prefix+name) }
	return mtls.Files{CAFile: path("ca.pem"), CertFile: path("cert.pem"), KeyFile: path("key.pem")}.Write(trust.Authority, slices.Concat(cert.Certificate...), cert.PrivateKey)
}
