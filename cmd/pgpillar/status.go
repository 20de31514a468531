package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/planview"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [TARGET]",
		Short:   "Show each cluster's state, and what stands in its way",
		Example: "  pgpillar status\n  pgpillar status 'G@env:prod' --format json",
		Args:    arguments(0, 1),
	}
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := ask(cmd, wire.Status, wire.Selection{Target: target(optional(args, "*"))})
		if err != nil {
			return err
		}
		if format.name == formatJSON {
			return printJSON(struct {
				FormatVersion int `json:"format_version"`
				wire.FleetStatus
			}{formatVersion, status})
		}
		return printStatus(status)
	}
	return cmd
}

func printStatus(status wire.FleetStatus) error {
	fmt.Printf("Pillar at commit %s\n\n", short(status.Commit))
	table := newTable("CLUSTER", "ENV", "MODE", "STATE", "COMMIT", "LEADER", "TIMELINE", "REPLICATED", "NODES")
	for _, cluster := range status.Clusters {
		var up int
		var timeline, replicated string
		if cluster.Leader != "" {
			timeline = fmt.Sprint(cluster.Timeline)
		}
		if cluster.Leader != "" && len(cluster.Nodes) > 1 {
			replicated = fmt.Sprintf("%d/%d", cluster.Replicated, len(cluster.Nodes)-1)
		}
		for _, node := range cluster.Nodes {
			if node.Error == "" {
				up++
			}
		}
		row(table, cluster.Cluster, cluster.Env, string(cluster.Mode), string(cluster.State), short(cluster.Commit),
			cluster.Leader, timeline, replicated, fmt.Sprintf("%d/%d", up, len(cluster.Nodes)))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	printProblems("the repository", status.Problems)
	for _, cluster := range status.Clusters {
		heading := cluster.Cluster
		if cluster.State == wire.StateRefused || cluster.State == wire.StateBlocked || cluster.State == wire.StateWaiting {
			heading += fmt.Sprintf(", %s at commit %s", cluster.State, short(cluster.Attempted))
		}
		problems := slices.DeleteFunc(cluster.Problems, func(problem string) bool { return slices.Contains(status.Problems, problem) })
		if cluster.Approval != nil {
			for _, seat := range cluster.Approval.Seats {
				if len(seat.FilledBy) > 0 {
					problems = append(problems, seat.String())
				}
			}
		}
		printProblems(heading, append(problems, cluster.Notices...))
	}
	return nil
}

func printProblems(heading string, problems []string) {
	if len(problems) > 0 {
		fmt.Printf("\n%s:\n", planview.Clean(heading))
	}
	for _, problem := range problems {
		fmt.Printf("  %s\n", planview.Clean(problem))
	}
}

// pong is one line of `ping`.
type pong struct {
	FormatVersion int    `json:"format_version"`
	Cluster       string `json:"cluster"`
	wire.NodeStatus
}

func pingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ping [TARGET]",
		Short:   "See which agents answer; exit with 1 if any does not",
		Example: "  pgpillar ping 'billing-*'",
		Args:    arguments(0, 1),
	}
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := ask(cmd, wire.Status, wire.Selection{Target: target(optional(args, "*"))})
		if err != nil {
			return err
		}
		var pongs []pong
		for _, cluster := range status.Clusters {
			if len(cluster.Nodes) == 0 {
				cluster.Nodes = []wire.NodeStatus{{Error: "the cluster has no agent"}}
			}
			for _, node := range cluster.Nodes {
				pongs = append(pongs, pong{formatVersion, cluster.Cluster, node})
			}
		}
		if err := printPongs(pongs, format.name); err != nil {
			return err
		}
		if len(pongs) == 0 || slices.ContainsFunc(pongs, func(p pong) bool { return p.Error != "" }) {
			return exitFailed
		}
		return nil
	}
	return cmd
}

func printPongs(pongs []pong, format string) error {
	if format == formatJSON {
		return printJSONLines(pongs)
	}
	table := newTable("CLUSTER", "NODE", "TIME", "ANSWER")
	for _, p := range pongs {
		role := "replica"
		if p.Primary {
			role = "primary"
		}
		var elapsed string
		if p.Error == "" {
			elapsed = p.RoundTrip.Round(100 * time.Microsecond).String()
		}
		row(table, p.Cluster, p.Name, elapsed, cmp.Or(p.Error, p.ServerError, p.NotPrimary, fmt.Sprintf("%s, PostgreSQL %d.%d", role, p.ServerVersion/10000, p.ServerVersion%10000)))
	}
	return table.Flush()
}

func newTable(headings ...string) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row(table, headings...)
	return table
}

func row(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = planview.Clean(cmp.Or(cell, "-"))
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

func short(commit string) string { return fmt.Sprintf("%.8s", cmp.Or(commit, "-")) }
