package main

import (
	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func suspendCommand() *cobra.Command {
	var request protocol.OrderRequest
	cmd := orderCommand(&cobra.Command{
		Use:   "suspend TARGET",
		Short: "Stop changing clusters: no releases and no drift repair until resume",
		Long: `Stop changing clusters: no releases and no drift repair until "pgpillar resume".

Expiry and the emergency lock still take effect. If a commit changes a suspended cluster,
later waves of the rollout wait for that cluster.`,
		Example: `  pgpillar suspend billing-prod --for 4h --reason "upgrade to PostgreSQL 18"`,
	}, protocol.Suspend, &request)
	cmd.Flags().Var((*program.Span)(&request.For), "for", "resume after this `TIME`, such as 30m, 8h or 7d")
	return cmd
}

func resumeCommand() *cobra.Command {
	return orderCommand(&cobra.Command{
		Use:     "resume TARGET",
		Short:   "End the suspension of clusters",
		Example: "  pgpillar resume billing-prod",
	}, protocol.Resume, &protocol.OrderRequest{})
}
