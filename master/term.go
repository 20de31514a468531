package master

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/master/internal/control"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// term is the master while it is active, for one epoch. Nothing in it outlives
// the lease, since another master may change the store after that.
type term struct {
	*Master
	// holds tells whether this is still the active master.
	holds    func() bool
	registry *prometheus.Registry

	store   *store.Store
	trail   *trail.Trail
	conn    *wire.Conn
	control *control.Controller

	tokens   *store.Table[store.Token]
	requests *store.Table[store.Request]
	rollover *store.Table[pki.State]

	siems    *siems
	refusals *refusals
	relayed  prometheus.Counter
	// issuing keeps two requests from changing one enrolment.
	issuing sync.Mutex
	closers closers
}

func (m *Master) begin(ctx context.Context, holds func() bool) (*term, error) {
	t := &term{Master: m, holds: holds, registry: prometheus.NewRegistry()}
	ctx, stop := context.WithCancel(ctx)
	t.closers.add(stop)
	for _, step := range []func(context.Context) error{t.openStore, t.openSIEMs, t.startControl, t.exposeMetrics, t.servePeers} {
		if err := step(ctx); err != nil {
			t.closers.run()
			return nil, err
		}
	}
	if err := m.registry.Register(t.registry); err != nil {
		t.closers.run()
		return nil, err
	}
	m.active.Store(t)
	t.closers.add(func() { m.registry.Unregister(t.registry) }, func() { m.active.Store(nil) }, stop)
	m.log.Info("master is active", "epoch", t.store.Master().Epoch)
	return t, nil
}

// run returns when the term's context ends, or something can no longer be written.
func (m *term) run() error {
	defer m.closers.run()
	select {
	case <-m.store.Broken.Done():
		return context.Cause(m.store.Broken)
	case <-m.trail.Broken.Done():
		return context.Cause(m.trail.Broken)
	}
}

// openStore writes to every stream, which shuts the master before this one out of them.
func (m *term) openStore(ctx context.Context) (err error) {
	seen, err := trail.Witnessed(ctx, m.broker.Store, m.broker.Disks)
	if err != nil {
		return err
	}
	if m.store, err = store.Open(ctx, m.broker.Store, m.broker.Disks, m.broker.Replicas(), seen); err != nil {
		return err
	}
	message := fmt.Sprint("epoch ", m.store.Master().Epoch)
	if lost := m.store.Repaired; len(lost) > 0 {
		m.log.Error("the store had lost records, which were repaired from its copy; check the disk", "count", len(lost), "last", lost[len(lost)-1])
		message += fmt.Sprintf("; lost records of the store were repaired from its copy: %d, the last of them %s", len(lost), lost[len(lost)-1])
	}
	if err := m.openKeys(ctx); err != nil {
		return err
	}
	if m.trail, err = openTrail(ctx, m.config, m.broker, m.keys); err != nil {
		return err
	}
	m.trail.Witness(m.store.End)
	if err := m.broker.Disks.Allocate(); err != nil {
		m.log.Error("could not allocate the reserve for a full disk", "error", err)
	}
	host, _ := os.Hostname() // The epoch tells masters apart too.
	return m.trail.Record(ctx, audit.MasterActive, "", audit.Data{
		Actor: string(mtls.Master), Outcome: audit.Succeeded, Node: host, Message: message,
	})
}

func (m *term) startControl(ctx context.Context) error {
	saltKey, saltErr := m.keys.Derive("salts")
	digestKey, digestErr := m.keys.Derive("digests")
	if err := errors.Join(saltErr, digestErr); err != nil {
		return err
	}
	fleet, err := m.broker.Fleet(func() {
		if t := m.active.Load(); t != nil {
			t.control.CatchUp()
		}
	})
	if err != nil {
		return err
	}
	m.conn = wire.NewMasterConn(fleet, m.store.Master().Epoch, m.holds)
	m.control, err = control.New(ctx, control.Config{
		Repository: m.repository, Forge: m.forge,
		Releaser: &release.Releaser{Secrets: m.secrets, SaltKey: saltKey, Brake: m.config.Brake},
		Store:    m.store, Trail: m.trail, Conn: m.conn, DeleteKey: m.deleteAgain,
		SigningKey: m.keys.SigningKey, DigestKey: digestKey,
		Poll: m.config.PollInterval, SecretInterval: m.config.SecretInterval,
		Logger: m.log, Registry: m.registry,
	})
	m.closers.add(m.control.Close, m.conn.Close)
	return err
}

func (m *term) ready() error {
	switch {
	case !m.holds():
		return errStandby
	case !m.conn.Connected():
		return errors.New("not connected to the broker")
	}
	return m.control.Ready()
}
