package agents

import (
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// workTimeout is a last resort: an agent limits its own waits, and one that dies is noticed sooner.
const workTimeout = time.Hour

// remote is an agent that is reached over NATS.
type remote struct {
	conn *wire.Conn
	// signingKey changes with a rollover.
	signingKey func() ed25519.PrivateKey
	id         mtls.Identity
	sealKey    []byte
}

// Over connects to agents through the master's connection.
func Over(conn *wire.Conn, signingKey func() ed25519.PrivateKey) func(store.Enrolment) Agent {
	return func(e store.Enrolment) Agent { return remote{conn, signingKey, e.Identity, e.SealKey} }
}

// callPrimary is for work that needs the primary, so an agent that is not connected gives ErrNoPrimary.
func callPrimary[Request, Response any](ctx context.Context, r remote, verb wire.Verb[Request, Response], request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	defer leaveIfSlow(ctx)()
	response, err := verb.Call(ctx, r.conn, r.id, request)
	if errors.Is(err, wire.ErrNoAnswer) {
		return response, fmt.Errorf("%w: %s: %w", ErrNoPrimary, r.id.Name, err)
	}
	return response, err
}

func callSealed[Response any](ctx context.Context, r remote, verb wire.Verb[wire.Sealed, Response], purpose wire.Purpose, release wire.Release) (response Response, err error) {
	key, err := ecdh.X25519().NewPublicKey(r.sealKey)
	if err != nil {
		return response, err
	}
	sealed, err := wire.Bundle{Node: r.id, Purpose: purpose, Release: release}.Seal(r.signingKey(), key)
	if err != nil {
		return response, err
	}
	return callPrimary(ctx, r, verb, sealed)
}

func (r remote) Probe(ctx context.Context) (wire.NodeReport, error) {
	defer leaveIfSlow(ctx)()
	return wire.Probe.Call(ctx, r.conn, r.id, struct{}{})
}

func (r remote) Salts(ctx context.Context) (map[string]secret.Salt, error) {
	return callPrimary(ctx, r, wire.Salts, struct{}{})
}

func (r remote) Plan(ctx context.Context, release wire.Release) (states.Plan, error) {
	return callSealed(ctx, r, wire.PlanBundle, wire.ToPlan, release)
}

func (r remote) Apply(ctx context.Context, release wire.Release) (*states.Result, error) {
	return callSealed(ctx, r, wire.ApplyBundle, wire.ToApply, release)
}

func (r remote) SendOrders(ctx context.Context, release wire.Release) (wire.Obedience, error) {
	return callSealed(ctx, r, wire.Obey, wire.ToObey, release)
}

func (r remote) LookUpRole(ctx context.Context, name string) (wire.RoleKind, error) {
	return wire.LookUpRole.Call(ctx, r.conn, r.id, name)
}

func (r remote) CountSessions(ctx context.Context, before map[string]time.Time) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	return wire.CountSessions.Call(ctx, r.conn, r.id, before)
}

func (r remote) RecordDeletedKeys(ctx context.Context, keys []wire.DeletedKey) error {
	_, err := wire.RecordDeletedKeys.Call(ctx, r.conn, r.id, keys)
	return err
}

func (r remote) Describe(ctx context.Context) (states.Description, error) {
	return callPrimary(ctx, r, wire.Describe, struct{}{})
}

func (r remote) ReadCatalog(ctx context.Context, request wire.CatalogRequest) (wire.Catalog, error) {
	return callPrimary(ctx, r, wire.ReadCatalog, request)
}

func (r remote) Diagnose(ctx context.Context) (checkup.Report, error) {
	return wire.DiagnoseNode.Call(ctx, r.conn, r.id, struct{}{})
}
