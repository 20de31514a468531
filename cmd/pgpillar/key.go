package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/enrol"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func keyCommand() *cobra.Command {
	return parent("key", "Give agents, operators and SIEMs their certificates", issueCommand(), deleteCommand())
}

func deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete IDENTITY",
		Short:   "Withdraw a certificate, and disconnect its holder",
		Example: "  pgpillar key delete agent/billing-prod/pg1",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := mtls.ParseIdentity(args[0])
			if err != nil {
				return err
			}
			if _, err := ask(cmd, wire.DeleteKey, id); err != nil {
				return err
			}
			fmt.Printf("Deleted %s.\n", id)
			if id.Kind == mtls.Agent {
				diagnose("note", "the agent enforces its last release for as long as it runs; stop it")
			}
			return nil
		},
	}
}

func issueCommand() *cobra.Command {
	var request enrol.Request
	cmd := &cobra.Command{
		Use:   "issue (agent/CLUSTER/NODE | operator/NAME | siem/NAME)",
		Short: "Write a folder with a certificate, its keys and a ready configuration",
		Long: `Write a folder with a certificate, its keys and a ready configuration.

The private keys are made here and never sent. The folder can be moved to another host.`,
		Example: `  pgpillar key issue agent/billing-prod/pg1 --out pg1 --dsn "user=postgres dbname=postgres"
  pgpillar key issue operator/ci --role viewer --out ci
  pgpillar key issue siem/splunk`,
		Args: arguments(1, 1),
	}
	cmd.Flags().StringVar(&request.Dir, "out", "", "`DIR` to write (default: named after the identity)")
	cmd.Flags().StringVar((*string)(&request.Role), "role", string(wire.RoleOperator), "an operator's `ROLE`: viewer, operator or admin")
	cmd.Flags().StringVar(&request.DSN, "dsn", "dbname=postgres", "`DSN` by which an agent reaches its PostgreSQL")
	cmd.Flags().StringVar(&request.Patroni, "patroni", "/etc/patroni/config.yml", "Patroni's configuration `FILE` on an agent's node")
	standalone := cmd.Flags().Bool("standalone", false, "an agent's PostgreSQL has no Patroni")
	cmd.MarkFlagsMutuallyExclusive("patroni", "standalone")
	cmd.Flags().DurationVar(&request.ValidFor, "valid-for", enrol.DefaultLife, "the certificate's lifetime")
	cmd.Flags().BoolVar(&request.Replace, "replace", false, "withdraw the identity's present certificate, and disconnect it")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Identity, err = mtls.ParseIdentity(args[0]); err != nil {
			return err
		}
		if kind := request.Identity.Kind; cmd.Flags().Changed("role") && kind != mtls.Operator || cmd.Flags().Changed("dsn") && kind != mtls.Agent {
			return errors.New("--role is for operators only, and --dsn for agents")
		}
		if *standalone {
			request.Patroni = ""
		}
		request.Dir = cmp.Or(request.Dir, strings.ReplaceAll(args[0], "/", "-"))
		conn, err := dial(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		file, err := enrol.Issue(cmd.Context(), conn, request)
		if err != nil {
			return err
		}
		next := map[mtls.Kind]string{
			mtls.Agent:    "Move the folder to the node, and run there:\n\n  pgpillar-agent run --config %s",
			mtls.Operator: "Use it with:\n\n  export " + configVariable + "=%s",
			mtls.SIEM:     "%s names the server and the files for any NATS client.",
		}
		fmt.Printf("Issued %s. "+next[request.Identity.Kind]+"\n", request.Identity, shellQuote(file))
		return nil
	}
	return cmd
}
