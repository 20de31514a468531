// Package control is the running master: it follows the branch, and keeps each
// cluster supplied with its release. Clusters go their own ways, so that one
// that is broken or slow holds up no other.
package control

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// masterActor is the actor of what nobody asked for but the commit.
const masterActor = "master"

// Config is what a controller works with.
type Config struct {
	Repository *pillar.Repository
	// Forge may be nil.
	Forge    *forge.Client
	Releaser *release.Releaser
	Store    *store.Store
	Trail    *trail.Trail
	Conn     *wire.Conn

	// DeleteKey ends an enrolment that a ledger knows as deleted.
	DeleteKey func(context.Context, store.Enrolment) error

	// SigningKey changes with a rollover.
	SigningKey func() ed25519.PrivateKey
	// DigestKey keeps the digests that are stored and shown from being a test for guessed passwords.
	DigestKey []byte

	Poll           time.Duration
	SecretInterval time.Duration

	Logger   *slog.Logger
	Registry *prometheus.Registry
}

// Controller follows one branch for one fleet.
type Controller struct {
	Config
	metrics metrics
	// enrolled is by cluster. Those who are no agents have the cluster "".
	enrolled   *store.Groups[store.Enrolment]
	orders     *store.Table[ordersRecord]
	rollout    *rollout
	throttle   *throttle
	origins    *store.Table[origin]
	poked      daemon.Signal
	secretUses secretUses
	tallies    tallies
	fleets     fleet.Cache
	pinner     *pinner
	// fetching keeps heads, rules and vouches from being accepted out of order.
	fetching sync.Mutex

	restoreWait restoreWait

	// spawn starts a worker that lives as long as the controller.
	spawn   func(work func(context.Context))
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	branch   branch
	clusters map[string]*cluster
}

// New returns a controller whose workers run under ctx. It needs closing even with an error.
func New(ctx context.Context, config Config) (*Controller, error) {
	c := &Controller{
		Config:   config,
		enrolled: config.Store.Enrolments.GroupBy(func(e store.Enrolment) string { return e.Identity.Cluster }),
		rollout:  newRollout(),
		throttle: newThrottle(),
		poked:    daemon.NewSignal(),
		clusters: map[string]*cluster{},
	}
	c.metrics = newMetrics(c)
	ctx, c.stop = context.WithCancel(ctx)
	c.spawn = func(work func(context.Context)) {
		if ctx.Err() == nil {
			c.workers.Go(func() { work(ctx) })
		}
	}
	var err error
	c.orders, err = store.Load[ordersRecord](c.Store, "orders")
	var pinErr error
	c.pinner, pinErr = newPinner(config)
	return c, errors.Join(err, pinErr, c.loadOrigins(), c.loadSecretUses(), c.restoreWait.load(c.Store))
}

// Start begins to follow the branch. Conn must be listening.
func (c *Controller) Start() {
	c.spawn(c.rollout.run)
	c.spawn(c.pinner.run)
	c.spawn(c.follow)
	c.spawn(func(ctx context.Context) { c.restoreWait.run(ctx, c.CatchUp) })
}

// Close stops the workers and waits for them.
func (c *Controller) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.workers.Wait()
}

// Poke asks for a fetch now.
func (c *Controller) Poke() { c.poked.Raise() }

// CatchUp sends every cluster whatever it lacks, since reports may have gone unheard.
func (c *Controller) CatchUp() {
	for _, known := range c.known(c.currentBranch().fleet) {
		cluster := c.cluster(known.Name)
		cluster.behind.Store(true)
		cluster.wake.Raise()
	}
}

// Ready is nil once there is a commit to work from.
func (c *Controller) Ready() error {
	if c.currentBranch().head == nil {
		return errNoHead
	}
	return nil
}

// Pulled takes an agent's report, and sends its cluster whatever it lacks.
func (c *Controller) Pulled(node mtls.Identity, report wire.NodeReport) {
	cluster := c.cluster(node.Cluster)
	cluster.pulled.Store(true)
	c.syncDeletions(node, report)
	cluster.remind(node, report)
	cluster.hear(report)
	inForce, _ := c.Store.Releases.Get(node.Cluster)
	if report.Held != inForce.Generation || report.Held == (wire.Generation{}) || errors.Is(cluster.lastAttempt().err, errNoPrimary) {
		cluster.behind.Store(true)
		cluster.wake.Raise()
	}
}

// cluster returns the worker of name, and starts it if there is none.
func (c *Controller) cluster(name string) *cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clusters[name] == nil {
		c.clusters[name] = &cluster{Controller: c, name: name, wake: daemon.NewSignal(), turn: make(chan struct{}, 1)}
		c.spawn(c.clusters[name].run)
	}
	return c.clusters[name]
}

// peek is cluster for reading only, and starts no worker for a name that just a pull request has.
func (c *Controller) peek(name string) *cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	if running := c.clusters[name]; running != nil {
		return running
	}
	return &cluster{Controller: c, name: name}
}

// mac is a digest that says nothing of its parts.
func (c *Controller) mac(format string, parts ...any) string {
	h := hmac.New(sha256.New, c.DigestKey)
	fmt.Fprintf(h, format, parts...)
	return hex.EncodeToString(h.Sum(nil))
}

// known returns the clusters that listed has, and those that only have an agent.
func (c *Controller) known(listed *fleet.Fleet) (clusters []fleet.Cluster) {
	if listed != nil {
		clusters = listed.Clusters()
	}
	sorted := len(clusters)
	for _, name := range c.enrolled.Names() {
		_, found := slices.BinarySearchFunc(clusters[:sorted], name, func(a fleet.Cluster, name string) int { return cmp.Compare(a.Name, name) })
		if found || name == "" {
			continue
		}
		var cluster fleet.Cluster
		if listed != nil && !listed.Listed() {
			cluster, _ = listed.Cluster(name)
		}
		cluster.Name = name
		clusters = append(clusters, cluster)
	}
	slices.SortFunc(clusters, func(a, b fleet.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return clusters
}

// choose returns the known clusters that target matches.
func (c *Controller) choose(listed *fleet.Fleet, target string) ([]fleet.Cluster, error) {
	var nodegroups map[string]string
	if listed != nil {
		nodegroups = listed.Options().Nodegroups
	}
	matcher, err := pillar.ParseTarget(target, nodegroups)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(c.known(listed), func(cluster fleet.Cluster) bool {
		return cluster.Name != target && !matcher.Match(cluster.Cluster)
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("target %q %w; `pgpillar status` lists them", target, errNoMatch)
	}
	return chosen, unknownInList(target, chosen)
}
