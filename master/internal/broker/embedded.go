package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
)

func (b *Broker) serve() error {
	options, err := b.options()
	if err != nil {
		return err
	}
	if b.server, err = server.NewServer(options); err != nil {
		return err
	}
	log := newServerLog(b.config.Logger.With("component", "nats"))
	b.server.SetLogger(log, false, false)
	b.server.Start()
	if err := log.fatal.Load(); err != nil {
		return *err
	}
	if !b.server.ReadyForConnections(startTimeout) {
		return errors.New("it did not become ready")
	}
	return nil
}

func (b *Broker) options() (*server.Options, error) {
	accounts, err := accountsConfig(b.config.Keys)
	if err != nil {
		return nil, err
	}
	options := &server.Options{}
	if err := options.ProcessConfigString(accounts + "jetstream { sync_interval: always }\n"); err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(b.config.Listen)
	if err != nil {
		return nil, err
	}
	if options.Port, err = strconv.Atoi(port); err != nil {
		return nil, fmt.Errorf("%q is not a port number", port)
	}
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.Host, options.StoreDir, options.ServerName = host, b.config.StoreDir, "pgpillar"
	options.NoSigs = true
	// The early first PING breaks handshakes that wait for a busy callout.
	options.DisableShortFirstPing = true
	// Without the mapping, any client could claim to be the callout's user by name.
	options.TLSVerify, options.TLSMap, options.TLSTimeout = true, true, options.AuthTimeout
	options.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAndVerifyClientCert, GetConfigForClient: b.tlsFor}
	return options, nil
}

// Port is the port that the embedded server listens on.
func (b *Broker) Port() int { return b.server.Addr().(*net.TCPAddr).Port }
