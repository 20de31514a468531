// Package broker runs the embedded NATS server and decides who may connect to it.
//
// NATS does not check reply subjects against permissions, so parties that must
// not reach each other are kept in separate accounts.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// The accounts.
const (
	authAccount   = "AUTH"
	systemAccount = "SYS"
	fleetAccount  = "FLEET"
	storeAccount  = "STORE"
	siemAccount   = "SIEM"
)

const (
	startTimeout = time.Minute
	// brokerName is the name under which the master's own connections verify the broker.
	brokerName = "localhost"
)

// serverConfig has no JetStream in FLEET, and lets SIEM reach one consumer in STORE and nothing else.
const serverConfig = `
accounts {
  AUTH { users: [{user: %[1]q}] }
  SYS {}
  FLEET {}
  STORE {
    jetstream: enabled
    exports: [
      {service: %[3]q, response_type: stream, response_threshold: "1h", accounts: [SIEM]}
      {service: %[4]q, accounts: [SIEM]}
      {service: %[5]q, accounts: [SIEM]}
    ]
  }
  SIEM {
    imports: [
      {service: {account: STORE, subject: %[3]q}, to: %[6]q}
      {service: {account: STORE, subject: %[4]q}, to: %[7]q}
      {service: {account: STORE, subject: %[5]q}}
    ]
  }
}
system_account: SYS
authorization {
  timeout: 10
  auth_callout { issuer: %[2]q, account: AUTH, auth_users: [%[1]q] }
}
jetstream { sync_interval: always }
`

// Config says where the broker listens and keeps its data.
type Config struct {
	Listen string
	// Hosts are the names under which peers reach it.
	Hosts    []string
	StoreDir string
	Keys     *pki.Keys
	Logger   *slog.Logger
}

// Broker is a running server, with the master's connections to it.
type Broker struct {
	// Fleet reaches agents and operators, and Store reaches JetStream.
	Fleet, Store *nats.Conn

	config       Config
	server       *server.Server
	issuer       nkeys.KeyPair
	auth, system *nats.Conn

	// admit is set once open is closed.
	admit    Admit
	open     chan struct{}
	cancel   context.CancelFunc
	callouts sync.WaitGroup
}

// Start runs the server. Only the master can connect until Open is called.
func Start(ctx context.Context, config Config) (_ *Broker, err error) {
	b := &Broker{config: config, open: make(chan struct{})}
	ctx, b.cancel = context.WithCancel(ctx)
	defer func() {
		if err != nil {
			b.Close()
		}
	}()
	if b.issuer, err = nkeys.CreateAccount(); err != nil {
		return nil, err
	}
	if err := b.serve(); err != nil {
		return nil, fmt.Errorf("starting the broker on %s: %w", config.Listen, err)
	}
	if err := b.answerCallouts(ctx); err != nil {
		return nil, err
	}
	if b.system, err = b.connect(systemAccount); err != nil {
		return nil, err
	}
	if b.Store, err = b.connect(storeAccount); err != nil {
		return nil, err
	}
	b.Fleet, err = b.connect(fleetAccount)
	return b, err
}

func (b *Broker) serve() error {
	options, err := b.options()
	if err != nil {
		return err
	}
	if b.server, err = server.NewServer(options); err != nil {
		return err
	}
	log := &serverLog{log: b.config.Logger.With("component", "nats")}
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
	issuer, err := b.issuer.PublicKey()
	if err != nil {
		return nil, err
	}
	options := &server.Options{}
	text := fmt.Sprintf(serverConfig, own(authAccount).URI(), issuer, trail.NextSubject, trail.InfoSubject, trail.AckSubjects,
		forSIEM(trail.NextSubject), forSIEM(trail.InfoSubject))
	if err := options.ProcessConfigString(text); err != nil {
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
	cert, err := b.config.Keys.Server(slices.Concat(b.config.Hosts, []string{brokerName})...)
	if err != nil {
		return nil, err
	}
	options.Host, options.StoreDir, options.ServerName = host, b.config.StoreDir, "pgpillar"
	options.NoSigs = true
	// The early first PING breaks handshakes that wait for a busy callout.
	options.DisableShortFirstPing = true
	// Without the mapping, any client could claim to be the callout's user by name.
	options.TLSVerify, options.TLSMap, options.TLSTimeout = true, true, options.AuthTimeout
	options.TLSConfig = &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{cert},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    b.config.Keys.Pool(),
	}
	return options, nil
}

// forSIEM gives a JetStream request the prefix that a SIEM uses. Under the usual
// one the server would answer too, that the account has no JetStream.
func forSIEM(subject string) string {
	return "pgpillar.siem." + strings.TrimPrefix(subject, jetstream.DefaultAPIPrefix)
}

// own is the identity of the master's connection to an account.
func own(account string) mtls.Identity { return mtls.Identity{Kind: mtls.Master, Name: account} }

func (b *Broker) connect(account string) (*nats.Conn, error) {
	cert, err := b.config.Keys.Client(own(account))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: b.config.Keys.Pool(), ServerName: brokerName}
	nc, err := nats.Connect(b.server.ClientURL(), nats.Secure(config), nats.Timeout(startTimeout), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.config.Logger.Warn("error on a connection to the broker", "account", account, "error", err)
		}))
	if err != nil {
		return nil, fmt.Errorf("connecting to the broker's %s account: %w", account, err)
	}
	return nc, nil
}

// Port is the port that the server listens on.
func (b *Broker) Port() int { return b.server.Addr().(*net.TCPAddr).Port }

// Close stops the server and waits for its files to be closed.
func (b *Broker) Close() {
	b.cancel()
	for _, nc := range []*nats.Conn{b.auth, b.Fleet, b.Store, b.system} {
		if nc != nil {
			nc.Close()
		}
	}
	b.callouts.Wait()
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
}
