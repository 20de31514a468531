package agent

import (
	"context"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// Engine is the agent's executor without the daemon, for direct mode. It holds
// no connection between calls.
type Engine struct{ engine *apply.Engine }

// NewEngine works on the server at dsn, as the named cluster. The protected
// roles add to the built-in ones.
func NewEngine(dsn, cluster string, protectedRoles ...string) (*Engine, error) {
	engine, err := apply.New(apply.Config{DSN: dsn, Cluster: cluster, ProtectedRoles: protectedRoles})
	if err != nil {
		return nil, err
	}
	return &Engine{engine}, nil
}

// Salts returns the salts of the stored verifiers, by role.
func (e *Engine) Salts(ctx context.Context) (map[string]secret.Salt, error) {
	return e.engine.Salts(ctx)
}

// Plan returns what Apply would do, and writes nothing.
func (e *Engine) Plan(ctx context.Context, release wire.Release) (states.Plan, error) {
	return e.engine.Plan(ctx, release)
}

// Apply converges the server. A resource that fails is in the result, not the error.
func (e *Engine) Apply(ctx context.Context, release wire.Release) (states.Result, error) {
	return e.engine.Apply(ctx, release)
}

// ApplyReviewed shows review the plan of a draft, leaves the events that it returns in the ledger for an
// agent to publish, and applies the release that it returns, if any: the draft with its passwords resolved.
func (e *Engine) ApplyReviewed(ctx context.Context, draft wire.Release, review func(states.Plan) (*wire.Release, []audit.Event)) (states.Result, error) {
	return e.engine.ApplyReviewed(ctx, draft, review)
}

// Describe returns the desired state that the server already meets.
func (e *Engine) Describe(ctx context.Context) (states.Description, error) {
	return e.engine.Describe(ctx)
}
