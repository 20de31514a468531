package control

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const (
	probeTimeout = 10 * time.Second
	// workTimeout is a last resort: an agent bounds its own waits, and one that dies is noticed sooner.
	workTimeout = time.Hour
)

var errNoPrimary = errors.New("no primary to work on")

// node is an enrolled agent, as it answered a probe. It is a release.Engine.
type node struct {
	controller *Controller
	id         mtls.Identity
	sealKey    []byte
	status     wire.NodeStatus
}

// nodes lists a cluster's enrolled agents by name.
func (c *Controller) nodes(cluster string) (nodes []node) {
	for _, enrolment := range c.enrolled.Get(cluster) {
		nodes = append(nodes, node{controller: c, id: enrolment.Identity, sealKey: enrolment.SealKey})
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.id.Name, b.id.Name) })
	return nodes
}

// probe asks each of a cluster's agents how it is.
func (c *Controller) probe(ctx context.Context, cluster string) []node {
	nodes := c.nodes(cluster)
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	defer standAside(ctx)()
	var probes sync.WaitGroup
	for i := range nodes {
		probes.Go(func() {
			n, start := &nodes[i], time.Now()
			n.status.Name = n.id.Name
			if report, err := wire.Probe.Call(ctx, c.Conn, n.id, struct{}{}); err != nil {
				n.status.Error = err.Error()
			} else {
				n.status.NodeReport, n.status.RoundTrip = report, time.Since(start)
			}
		})
	}
	probes.Wait()
	nodes = c.withoutDeleted(ctx, cluster, nodes)
	c.restoreWait.hold(nodes)
	return nodes
}

func primaryOf(nodes []node) (node, error) {
	primaries := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !n.status.Primary })
	switch {
	case len(primaries) == 1:
		return primaries[0], nil
	case len(primaries) > 1:
		return node{}, fmt.Errorf("%w: both %s and %s say that they are the primary", errNoPrimary, primaries[0].id.Name, primaries[1].id.Name)
	case len(nodes) == 0:
		return node{}, fmt.Errorf("%w: the cluster has no agent; add one with `pgpillar key token CLUSTER` and `pgpillar-agent join`", errNoPrimary)
	}
	var reasons []string
	for _, n := range nodes {
		reasons = append(reasons, n.id.Name+": "+cmp.Or(n.status.Error, n.status.ServerError, n.status.NotPrimary, "a replica"))
	}
	return node{}, fmt.Errorf("%w: %s", errNoPrimary, strings.Join(reasons, "; "))
}

func ask[Request, Response any](ctx context.Context, n node, verb wire.Verb[Request, Response], request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	defer standAside(ctx)()
	response, err := verb.Call(ctx, n.controller.Conn, n.id, request)
	if errors.Is(err, wire.ErrNoAnswer) {
		return response, fmt.Errorf("%w: %s: %w", errNoPrimary, n.id.Name, err)
	}
	return response, err
}

func askSealed[Response any](ctx context.Context, n node, verb wire.Verb[wire.Sealed, Response], purpose wire.Purpose, release wire.Release) (response Response, err error) {
	key, err := ecdh.X25519().NewPublicKey(n.sealKey)
	if err != nil {
		return response, err
	}
	sealed, err := wire.Bundle{Node: n.id, Purpose: purpose, Release: release}.Seal(n.controller.SigningKey(), key)
	if err != nil {
		return response, err
	}
	return ask(ctx, n, verb, sealed)
}

func (n node) Salts(ctx context.Context) (map[string]secret.Salt, error) {
	return ask(ctx, n, wire.Salts, struct{}{})
}

func (n node) Plan(ctx context.Context, release wire.Release) (states.Plan, error) {
	return askSealed(ctx, n, wire.PlanBundle, wire.ToPlan, release)
}

// send gives the node a release to keep. The result is nil from a replica.
func (n node) send(ctx context.Context, release wire.Release) (*states.Result, error) {
	return askSealed(ctx, n, wire.ApplyBundle, wire.ToApply, release)
}
