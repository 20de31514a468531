package agent

import (
	"context"
	"errors"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// probeTimeout is below the master's, so that a stuck server is reported as such and not as a silent agent.
const probeTimeout = 5 * time.Second

func (a *Agent) handle() {
	a.handleReview()
	wire.PlanBundle.Handle(a.conn, a.planBundle)
	wire.ApplyBundle.Handle(a.conn, a.applyBundle)
	wire.Probe.Handle(a.conn, func(ctx context.Context, _ mtls.Identity, _ struct{}) (wire.NodeReport, error) {
		return a.report(ctx), nil
	})
	wire.Salts.Handle(a.conn, func(ctx context.Context, _ mtls.Identity, _ struct{}) (map[string]secret.Salt, error) {
		return a.engine.Salts(ctx)
	})
	wire.Describe.Handle(a.conn, func(ctx context.Context, _ mtls.Identity, _ struct{}) (states.Description, error) {
		return a.engine.Describe(ctx)
	})
}

func (a *Agent) report(ctx context.Context) (report wire.NodeReport) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if server, err := a.engine.Probe(ctx); err != nil {
		report.ServerError = err.Error()
	} else {
		report.Primary, report.ServerVersion, report.Applied = server.Primary, server.Version, server.Generation
	}
	a.metrics.setPrimary(report.Primary)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held != nil {
		report.Held = a.held.Generation
	}
	report.LastRun, report.Refused = a.lastRun, a.refused
	return report
}

// pull tells the master what this node holds, which makes it send what is missing.
func (a *Agent) pull(ctx context.Context) {
	_, err := wire.Pull.Ask(ctx, a.conn, a.report(ctx))
	a.logUnlessAway(ctx, "could not report to the master", err)
	a.unsent.Raise()
}

// publish hands the waiting events to the master. They stay here until it has stored them.
func (a *Agent) publish(ctx context.Context) {
	if !a.conn.Connected() {
		return
	}
	send := func(ctx context.Context, events []audit.Event) error {
		_, err := wire.Publish.Ask(ctx, a.conn, events)
		return err
	}
	a.logUnlessAway(ctx, "audit events are waiting", errors.Join(a.spool.Drain(ctx, send), a.engine.Drain(ctx, send)))
}

// logUnlessAway is quiet about a lost connection, which is logged when it happens.
func (a *Agent) logUnlessAway(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, wire.ErrNoAnswer) {
		a.log.Warn(message, "error", err)
	}
}
