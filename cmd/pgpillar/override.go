package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func overrideCommand() *cobra.Command {
	var request protocol.OverrideRequest
	var policies []string
	cmd := &cobra.Command{
		Use:   "override TARGET (--policy NAME | --adopt | --brake | --rollout | --history | --author NAME) --reason TEXT",
		Short: "Override a block and apply; this is recorded in the audit trail",
		Long: `Override a block and apply. The override is recorded in the audit trail.

--adopt, --brake and --rollout are valid only for the release that this command starts.
If the release has several of these blocks, give the flags together.`,
		Example: `  pgpillar override billing-prod --policy builtin.drops --reason "the archive is on tape"
  pgpillar override billing-prod --brake --reason "the reporting team has left"
  pgpillar override billing-test --adopt --reason "restored from a backup of billing-prod"
  pgpillar override '*' --history --reason "a leaked file was removed from the branch"
  pgpillar override billing-prod --author kim --commit 4f2a9c1e --reason "confirmed on a call"`,
		Args: arguments(1, 1),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&policies, "policy", nil, "override the current findings of the soft-mandatory policy `NAME`; may be repeated")
	flags.Bool("adopt", false, "let this release remove access from roles and databases that pgpillar has never managed, or take over a clone's ledger")
	flags.Bool("brake", false, "let this release remove more than the brake allows")
	flags.Bool("rollout", false, "release the latest commit now, even if an earlier wave has failed or is not done")
	history := flags.Bool("history", false, "accept the branch's rewritten history, for all clusters")
	flags.StringVar(&request.Name, "author", "", "vouch that `NAME` wrote the commits whose author is not verified")
	flags.StringVar(&request.Commit, "commit", "", "with --author: vouch only for the commit `HASH`")
	flags.StringVar(&request.Reason, "reason", "", "`TEXT` for the audit trail")
	cmd.MarkFlagsOneRequired("policy", "adopt", "brake", "rollout", "history", "author")
	forOneRelease := []protocol.Block{protocol.BlockAdopt, protocol.BlockBrake, protocol.BlockRollout}
	for _, block := range forOneRelease {
		cmd.MarkFlagsMutuallyExclusive("policy", string(block), "history", "author")
	}
	cmd.MarkFlagsOneRequired("reason")
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatText, formatJSON)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given := slices.DeleteFunc(slices.Clone(forOneRelease), func(block protocol.Block) bool { return flags.Lookup(string(block)).Value.String() != "true" })
		switch request.Target = target(args[0]); {
		case flags.Changed("author"):
			request.Block = protocol.BlockAuthor
		case flags.Changed("commit"):
			return errors.New("--commit goes with --author")
		case len(given) > 0:
			request.Block, request.Also = given[0], given[1:]
		case *history:
			request.Block = protocol.BlockHistory
		default:
			request.Block, request.Name = protocol.BlockPolicy, strings.Join(policies, "\n")
		}
		outcomes, err := ask(cmd, protocol.Override, request)
		if err != nil {
			return err
		}
		if *history {
			printDiagnostic("note", "the rewritten history is accepted")
		}
		err = printOutcomes(outcomes, format.name, false)
		if errors.Is(err, exitBlocked) && recorded(request.Block, policies, outcomes) {
			printDiagnostic("note", "the override is recorded, and takes effect when the other blocks are gone")
			return nil
		}
		return err
	}
	return cmd
}

// recorded tells whether an override stays valid while other blocks remain. --adopt and --brake are valid only for an immediate release.
func recorded(block protocol.Block, policies []string, outcomes []protocol.Outcome) bool {
	refused := func(o protocol.Outcome) bool {
		findings := slices.DeleteFunc(slices.Clone(o.Findings), func(f protocol.Finding) bool { return !slices.Contains(policies, f.Policy) })
		return len(findings) == 0 || slices.ContainsFunc(findings, protocol.Finding.Blocks)
	}
	return block == protocol.BlockAuthor || block == protocol.BlockPolicy && !slices.ContainsFunc(outcomes, refused)
}
