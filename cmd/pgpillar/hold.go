package main

import (
	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func holdCommand() *cobra.Command {
	var request protocol.OrderRequest
	cmd := orderCommand(&cobra.Command{
		Use:   "hold TARGET ADDRESS --for TIME --reason TEXT",
		Short: "Stop changing one resource for a time, so that a DBA can change it",
		Long: `Stop changing one resource for a time, so that a DBA can change it.

ADDRESS is the name in a plan, such as user.crm_app, database.crm or grant.crm_reads. Hold it
first, then change it by hand. Locks, expiry and retirement still take effect.`,
		Example: `  pgpillar hold crm-prod user.crm_app --for 4h --reason "INC-4211: a lower connection limit"`,
	}, protocol.Hold, &request)
	cmd.Flags().Var((*program.Span)(&request.For), "for", "hold it for this `TIME`, such as 30m or 8h; at most 7d")
	cmd.MarkFlagsOneRequired("for")
	cmd.MarkFlagsOneRequired("reason")
	return cmd
}

func unholdCommand() *cobra.Command {
	return orderCommand(&cobra.Command{
		Use:     "unhold TARGET ADDRESS",
		Short:   "End a hold early, so that the pillar is enforced again",
		Example: "  pgpillar unhold crm-prod user.crm_app",
	}, protocol.Unhold, &protocol.OrderRequest{})
}
