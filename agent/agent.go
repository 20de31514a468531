// Package agent keeps one PostgreSQL node at the state that the master signed
// for it. Start runs the daemon; Engine is its executor alone.
package agent

import (
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/spool"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// The names in the state folder.
const (
	bundleFile = "bundle"
	spoolDir   = "events"
)

// Agent is a running agent.
type Agent struct {
	// HTTPAddr is where the probes are served.
	HTTPAddr string

	config    Config
	log       *slog.Logger
	recipient wire.Recipient
	engine    *apply.Engine
	spool     *spool.Spool
	conn      *wire.Conn
	metrics   metrics

	// connected and unsent each wake a loop.
	connected, unsent daemon.Signal
	// applying is held while the held release changes or is applied.
	applying sync.Mutex

	mu sync.Mutex
	// held is the release to enforce, or nil.
	held    *wire.Release
	lastRun wire.Run
	refused string

	// closers run last to first.
	closers []func()
}

// Start returns at once. The agent connects in the background, and meanwhile
// enforces the release that it has kept.
func Start(ctx context.Context, config Config, log *slog.Logger) (*Agent, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	a := &Agent{config: config, log: log, connected: daemon.NewSignal(), unsent: daemon.NewSignal()}
	for _, step := range []func(context.Context) error{a.loadKeys, a.openState, a.connect, a.serveHTTP, a.run} {
		if err := step(ctx); err != nil {
			a.Close()
			return nil, err
		}
	}
	a.log.Info("agent started", "node", a.recipient.Node.String(), "http", a.HTTPAddr)
	return a, nil
}

// Close stops the agent. An apply that is under way is rolled back to its last commit.
func (a *Agent) Close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
	a.closers = nil
}

func (a *Agent) loadKeys(context.Context) (err error) {
	r := &a.recipient
	if r.Node, err = a.config.TLS.Holder(); err != nil {
		return err
	}
	if r.Node.Kind != mtls.Agent {
		return fmt.Errorf("%s is the certificate of %s, not of an agent", a.config.TLS.CertFile, r.Node)
	}
	if r.Key, err = mtls.ReadKey[*ecdh.PrivateKey](a.config.SealKeyFile); err != nil {
		return err
	}
	r.Master, err = mtls.ReadKey[ed25519.PublicKey](a.config.SigningKeyFile)
	return err
}

func (a *Agent) openState(context.Context) error {
	lock, err := daemon.Lock(a.config.StateDir)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, func() { lock.Close() })
	node := a.recipient.Node
	a.engine, err = apply.New(apply.Config{DSN: a.config.DSN, Cluster: node.Cluster, Node: node.Name, ProtectedRoles: a.config.ProtectedRoles, Logger: a.log})
	if err != nil {
		return err
	}
	if a.spool, err = spool.Open(filepath.Join(a.config.StateDir, spoolDir)); err != nil {
		return err
	}
	a.metrics = newMetrics(prometheus.NewRegistry(), a)
	return a.loadBundle()
}

func (a *Agent) connect(ctx context.Context) (err error) {
	if a.conn, err = a.config.KeepDialing(a.log, a.connected.Raise); err != nil {
		return err
	}
	a.closers = append(a.closers, a.conn.Close)
	a.handle()
	return a.conn.Listen(ctx)
}

func (a *Agent) serveHTTP(context.Context) error {
	server, err := a.config.HTTP.Serve(daemon.Probes(a.metrics.registry, a.ready), a.log)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, func() { server.Close() })
	a.HTTPAddr = server.Addr
	return nil
}

func (a *Agent) ready(ctx context.Context) error {
	if !a.conn.Connected() {
		return errors.New("not connected to the master")
	}
	_, err := a.engine.Probe(ctx)
	return err
}

// run keeps the loops apart, so that an absent master never delays a repair, nor a long apply a report.
func (a *Agent) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { a.connected.Every(ctx, a.config.Interval, a.pull) })
	loops.Go(func() { a.unsent.Every(ctx, a.config.Interval, a.publish) })
	loops.Go(func() { a.watchDrift(ctx) })
	a.closers = append(a.closers, loops.Wait, stop)
	return nil
}
