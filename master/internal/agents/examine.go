package agents

import (
	"context"
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
)

const examineTimeout = 30 * time.Second

// Examine has the agent of a probed node make `doctor`'s checks.
func (n Node) Examine(ctx context.Context) (checks checkup.List) {
	const fix = "run `pgpillar-agent status` on the node or, if it is gone for good, `pgpillar key delete`"
	if n.Status.Error != "" {
		checks.Fail("agent", n.Status.Error, fix)
		return checks
	}
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	asked := time.Now()
	report, err := n.Diagnose(ctx)
	if err != nil {
		checks.Fail("agent", err.Error(), fix)
		return checks
	}
	checks.Pass("agent", "connected")
	checks.Compare("the agent", "the master", report, asked, time.Now())
	return append(checks, report.Checks...)
}
