package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const leaderHelp = `

Run it on the leader's node, as root or as the agent's user. It works without the master.
The order survives a failover. When the master is back, it gets the order and records it
in the audit trail.`

func lockCommand() *cobra.Command {
	var order agent.LocalOrder
	return orderCommand(&cobra.Command{
		Use:     "lock USER --reason TEXT",
		Short:   "Lock a user now, without the master",
		Long:    "Lock a user now: set NOLOGIN, and end its sessions. Only `pgpillar access unlock` undoes it." + leaderHelp,
		Example: `  sudo pgpillar-agent lock kim --reason "stolen laptop"`,
	}, &order, &order.User)
}

func holdCommand() *cobra.Command {
	var order agent.LocalOrder
	cmd := orderCommand(&cobra.Command{
		Use:     "hold ADDRESS --for TIME --reason TEXT",
		Short:   "Stop changing one resource for a time, without the master",
		Long:    "Stop changing one resource, such as user.crm_app. Hold it first, then change it by hand." + leaderHelp,
		Example: `  sudo pgpillar-agent hold user.crm_app --for 4h --reason "INC-4211: a lower connection limit"`,
	}, &order, &order.Address)
	cmd.Flags().Var((*program.Span)(&order.For), "for", "hold it for this `TIME`, such as 30m or 8h; at most 7d")
	cmd.MarkFlagsOneRequired("for")
	return cmd
}

// orderCommand puts its one argument in subject.
func orderCommand(cmd *cobra.Command, order *agent.LocalOrder, subject *string) *cobra.Command {
	node := nodeFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("it takes one argument, and no target; usage: %s", cmd.UseLine())
		}
		return nil
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "`TEXT` for the audit trail")
	cmd.MarkFlagsOneRequired("reason")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, takeOver, err := node.load()
		if err != nil {
			return err
		}
		*subject, order.By = args[0], program.Actor()
		if caller := os.Getenv("SUDO_USER"); caller != "" {
			order.By += " (sudo by " + caller + ")"
		}
		outcome, err := config.Order(cmd.Context(), *order, takeOver)
		if err != nil {
			return err
		}
		return printOutcome(outcome, *node.asJSON)
	}
	return cmd
}

func printOutcome(outcome protocol.OrderOutcome, asJSON bool) (err error) {
	text := screen.Clean(string(outcome.State) + ": " + strings.Join(outcome.Details, "; "))
	switch {
	case asJSON:
		err = program.PrintVersioned(outcome)
	case outcome.State == protocol.OrderDone:
		_, err = fmt.Println(text)
	}
	if err == nil && outcome.State != protocol.OrderDone {
		return errors.New(text)
	}
	return err
}
