package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

const howToAdopt = "`pgpillar override TARGET --adopt --reason TEXT`, or with --dsn `apply --adopt`"

// cloneOf names the other cluster whose ledger the server holds, or is empty.
func (c *cluster) cloneOf() string {
	if c.head.Usable() && c.head.Cluster != c.config.Cluster {
		return c.head.Cluster
	}
	return ""
}

// checkLedgerOwner refuses another cluster's ledger, unless the release adopts it.
func (c *cluster) checkLedgerOwner(release bundle.Release) *Refusal {
	if source := c.cloneOf(); source != "" && source != release.Adopt.CloneOf {
		return &Refusal{Reason: fmt.Sprintf("this server's ledger belongs to cluster %q, not %q; check the target and the connection. "+
			"If the server is a clone, take it over with %s", source, c.config.Cluster, howToAdopt)}
	}
	return nil
}

// checkTakeovers refuses a plan that takes from what the ledger does not know, beyond what an operator has agreed to.
func (r *run) checkTakeovers(ctx context.Context, plan states.Plan) error {
	const shown = 5
	var taken []string
	for _, takeover := range plan.Takeovers {
		if !slices.Contains(r.release.Adopt.Addresses, takeover.Address) {
			taken = append(taken, takeover.Address.String()+": "+takeover.What)
		}
	}
	if len(taken) == 0 {
		return nil
	}
	if len(taken) > shown {
		taken = append(taken[:shown], fmt.Sprintf("and %d more", len(taken)-shown))
	}
	return r.refuse(ctx, &Refusal{Reason: fmt.Sprintf("the release would take from roles or databases that pgpillar does not manage yet (%s); if that is meant, use %s",
		strings.Join(taken, "; "), howToAdopt)})
}

// adoptLedger takes over the ledger of a clone. The follow-up work is stored in its memory, for this run or the next.
func (r *run) adoptLedger(ctx context.Context) error {
	script, err := r.plan(ctx)
	if err == nil {
		err = r.checkTakeovers(ctx, script.Plan)
	}
	if err == nil && !r.head.Current() {
		err = r.upgradeLedger(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return ledger.Adopt(ctx, conn, r.config.Cluster, script.Memory, r.options.Orders)
	}); err != nil {
		return err
	}
	r.options.Memory, r.result.Changes, r.reviewed = script.Memory, script.Plan.Changes, nil
	if err := r.openLedger(ctx); err != nil || len(r.deferred) == 0 {
		return err
	}
	return r.emit(ctx, r.deferred...)
}

// recordAdoption is for direct mode. A master has its own record.
func (r *run) recordAdoption(ctx context.Context) error {
	adopt := r.release.Adopt
	if r.release.Generation != (bundle.Generation{}) || len(adopt.Addresses) == 0 && adopt.CloneOf == "" {
		return nil
	}
	return r.emit(ctx, r.event(audit.Overridden, "adopt", audit.Data{Outcome: audit.Succeeded, Message: "adopted " + adopt.String(), Reason: adopt.Reason}))
}
