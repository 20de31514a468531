package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

func (a *Agent) bundlePath() string { return filepath.Join(a.config.StateDir, bundleFile) }

// loadBundle takes up the kept bundle, which is checked as if it had just arrived.
func (a *Agent) loadBundle() error {
	sealed, err := os.ReadFile(a.bundlePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	release, err := a.recipient.Open(sealed, wire.ToApply)
	if err != nil {
		// The master sends another.
		a.refuse(release, fmt.Errorf("%s: %w", a.bundlePath(), err))
		return nil
	}
	a.held = &release
	return nil
}

func (a *Agent) heldRelease() *wire.Release {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held
}

func (a *Agent) planBundle(ctx context.Context, _ mtls.Identity, sealed wire.Sealed) (states.Plan, error) {
	release, err := a.recipient.Open(sealed, wire.ToPlan)
	if err != nil {
		a.refuse(release, err)
		return states.Plan{}, err
	}
	return a.engine.Plan(ctx, release)
}

// applyBundle keeps a bundle and, on a primary, applies it.
func (a *Agent) applyBundle(ctx context.Context, _ mtls.Identity, sealed wire.Sealed) (*states.Result, error) {
	a.applying.Lock()
	defer a.applying.Unlock()
	release, err := a.keep(sealed)
	if err != nil {
		a.refuse(release, err)
		return nil, err
	}
	result, err := a.apply(ctx, release)
	if errors.Is(err, apply.ErrNotPrimary) && len(result.Applied) == 0 {
		return nil, nil
	}
	return &result, err
}

func (a *Agent) keep(sealed wire.Sealed) (wire.Release, error) {
	release, err := a.recipient.Open(sealed, wire.ToApply)
	if err != nil {
		return release, err
	}
	held := a.heldRelease()
	if held != nil && release.Generation.Compare(held.Generation) < 0 {
		return release, fmt.Errorf("generation %s is older than %s, which this node holds; to go back, revert the commit", release.Generation, held.Generation)
	}
	if err := renameio.WriteFile(a.bundlePath(), sealed, 0o600); err != nil {
		return release, fmt.Errorf("keeping the bundle: %w", err)
	}
	a.log.Info("release received", "generation", release.Generation.String(), "commit", release.Commit)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held, a.refused = &release, ""
	return release, nil
}

// refuse puts a bundle's refusal on the record, once if it is repeated. The
// release is zero if the bundle could not be opened. The event waits in a file,
// because a replica cannot write to the ledger.
func (a *Agent) refuse(release wire.Release, why error) {
	a.metrics.refused.Inc()
	a.mu.Lock()
	repeated := a.refused == why.Error()
	a.refused = why.Error()
	a.mu.Unlock()
	if repeated {
		return
	}
	a.log.Warn("bundle refused", "error", why)
	node := a.recipient.Node
	err := a.spool.Add(audit.New(audit.ClusterSource(node.Cluster), audit.ReleaseRefused, "", audit.Data{
		Actor: node.String(), Outcome: audit.Refused, Cluster: node.Cluster, Node: node.Name,
		Commit: release.Commit, Author: release.Author, Generation: release.Generation.String(), Message: why.Error(),
	}))
	if err != nil {
		a.log.Error("could not record a refusal", "error", err)
	}
	a.unsent.Raise()
}
