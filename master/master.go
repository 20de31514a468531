// Package master turns the pillar into releases. Start runs the daemon, which
// follows a git branch and serves a fleet of agents; Direct does the same work
// on one server, or none, with no daemon.
package master

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/master/internal/broker"
	"github.com/pgpillar/pgpillar/master/internal/control"
	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Master is a running master.
type Master struct {
	// URL is where peers reach the broker, and HTTPAddr where the probes are.
	URL, HTTPAddr string

	config   Config
	log      *slog.Logger
	registry *prometheus.Registry

	keys    *pki.Keys
	broker  *broker.Broker
	store   *store.Store
	trail   *trail.Trail
	conn    *wire.Conn
	control *control.Controller

	refusals *refusals
	relayed  prometheus.Counter
	// issuing keeps two requests from changing one enrolment.
	issuing sync.Mutex
	// closers run last to first.
	closers []func()
}

// Start returns once the master takes connections.
func Start(ctx context.Context, config Config, log *slog.Logger) (*Master, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	m := &Master{config: config, log: log, registry: prometheus.NewRegistry()}
	for _, step := range []func(context.Context) error{m.openFolder, m.startBroker, m.startControl, m.serveHTTP, m.servePeers} {
		if err := step(ctx); err != nil {
			m.Close()
			return nil, err
		}
	}
	log.Info("master started", "url", m.URL, "http", m.HTTPAddr)
	return m, nil
}

// Close stops the master and waits until its files are closed.
func (m *Master) Close() {
	for _, closer := range slices.Backward(m.closers) {
		closer()
	}
	m.closers = nil
}

func (m *Master) closeLater(c io.Closer) { m.closers = append(m.closers, func() { c.Close() }) }

func (m *Master) openFolder(context.Context) (err error) {
	if m.keys, err = pki.Load(m.config.path(keysDir)); err != nil {
		return err
	}
	lock, err := daemon.Lock(m.config.DataDir)
	if err == nil {
		m.closeLater(lock)
	}
	return err
}

func (m *Master) startBroker(ctx context.Context) (err error) {
	host, _ := m.config.address()
	m.broker, err = broker.Start(ctx, broker.Config{
		Listen: m.config.Listen, Hosts: []string{host}, StoreDir: m.config.path(storeDir), Keys: m.keys, Logger: m.log,
	})
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.broker.Close)
	m.URL = m.config.url(strconv.Itoa(m.broker.Port()))
	m.conn = wire.NewMasterConn(m.broker.Fleet)

	js, err := jetstream.New(m.broker.Store, jetstream.WithPublishAsyncMaxPending(1<<16))
	if err != nil {
		return err
	}
	if m.store, err = store.Open(ctx, js); err != nil {
		return err
	}
	m.trail, err = trail.Open(ctx, js)
	return err
}

func (m *Master) startControl(ctx context.Context) error {
	repository, err := pillar.OpenRepository(m.config.Pillar, m.config.path(gitDir))
	if err != nil {
		return err
	}
	var host *forge.Client
	if m.config.Forge != (ForgeConfig{}) {
		if host, err = forge.New(m.config.Forge); err != nil {
			return err
		}
	}
	secrets, err := pillar.NewSecrets(m.config.Secrets, m.log)
	if err != nil {
		return err
	}
	m.closers = append(m.closers, secrets.Close)
	saltKey, saltErr := m.keys.Derive("salts")
	digestKey, digestErr := m.keys.Derive("digests")
	if err := errors.Join(saltErr, digestErr); err != nil {
		return err
	}
	generated := func(cluster string) map[string]string {
		inForce, _ := m.store.Releases.Get(cluster)
		return inForce.Generated
	}
	m.control = control.New(ctx, control.Config{
		Repository: repository, Forge: host,
		Releaser: &release.Releaser{Secrets: secrets, SaltKey: saltKey, Brake: m.config.Brake, Generated: generated},
		Store:    m.store, Trail: m.trail, Conn: m.conn,
		SigningKey: m.keys.Signing, DigestKey: digestKey,
		Poll: m.config.PollInterval, SecretInterval: m.config.SecretInterval,
		Logger: m.log, Registry: m.registry,
	})
	m.closers = append(m.closers, m.control.Close)
	return nil
}

func (m *Master) serveHTTP(context.Context) error {
	mux := daemon.Probes(m.registry, func(context.Context) error {
		if !m.conn.Connected() {
			return errors.New("not connected to the broker")
		}
		return m.control.Ready()
	})
	if m.config.WebhookSecretFile != "" {
		hook, err := newWebhook(m.config.WebhookSecretFile, m.control.Poke)
		if err != nil {
			return err
		}
		mux.Handle("POST /webhook", hook)
	}
	server, err := m.config.HTTP.Serve(mux, m.log)
	if err != nil {
		return err
	}
	m.closeLater(server)
	m.HTTPAddr = server.Addr
	return nil
}
