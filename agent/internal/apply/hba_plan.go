package apply

import (
	"context"

	"github.com/pgpillar/pgpillar/states"
)

// warnOfRefusedLogins reads pg_hba only if the script has a new login. It never fails a plan.
func (c *cluster) warnOfRefusedLogins(ctx context.Context, script *states.Script) {
	if len(script.NewLogins) == 0 {
		return
	}
	server, err := c.readHBA(ctx)
	if err != nil {
		server.Unread = err.Error()
	}
	server = server.WithLines(states.HBALines(script.HBA.Add), states.HBALines(script.HBA.Remove))
	script.Plan.Warnings = append(script.Plan.Warnings, states.HBAWarnings(script.NewLogins, server)...)
}
