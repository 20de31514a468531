package fleetview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

type release = protocol.PastRelease

// History prints a line for each release. It gives a generation by its counter, which is enough within a cluster.
func History(w io.Writer, releases []release, s screen.Screen) error {
	p := &screen.Page{Screen: s}
	screen.Table(p, releases, []screen.Column[release]{
		{Heading: "TIME", Cell: func(r release) string { return minute(r.Time) }},
		{Heading: "CLUSTER", Cell: func(r release) string { return r.Cluster }},
		{Heading: "GEN", Cell: func(r release) string { return fmt.Sprint(r.Generation.Counter) }},
		{Heading: "OUTCOME", Cell: func(r release) string { return string(r.Outcome) }, Style: outcomeStyle},
		{Heading: "ACTOR", Cell: func(r release) string { return strings.TrimPrefix(r.Actor, "operator/") }},
		{Heading: "APPROVERS", Cell: func(r release) string { return strings.Join(r.Approvers, ",") }},
		{Heading: "COMMIT", Cell: commitsOf},
	}...)
	return p.Flush(w)
}

// commitsOf names the last commit that changed something, which need not be the branch's latest.
func commitsOf(r release) string {
	var commits []audit.Commit
	for _, change := range r.Changes {
		for _, commit := range change.Commits {
			if !slices.ContainsFunc(commits, func(known audit.Commit) bool { return known.Commit == commit.Commit }) {
				commits = append(commits, commit)
			}
		}
	}
	if len(commits) == 0 {
		return strings.TrimSpace(screen.Short(r.Commit) + " " + r.Subject)
	}
	return commits[len(commits)-1].String() + when(len(commits) > 1, fmt.Sprintf(" (and %d more)", len(commits)-1))
}

func printChange(p *screen.Page, change audit.Change) {
	p.Printf("  %s", screen.Clean("Change by "+cmp.Or(change.Team, "the platform")+when(len(change.Authors) > 0, " ("+strings.Join(change.Authors, ", ")+")")+":"))
	for _, commit := range change.Commits {
		p.Hang("    ", 6, commit.String())
	}
	for _, approver := range change.Approvers {
		p.Hang("    ", 6, "approved by "+approver+when(change.Reasons[approver] != "", ": "+change.Reasons[approver]))
	}
}

func outcomeStyle(r release) screen.Style {
	switch r.Outcome {
	case audit.Succeeded:
		return screen.Green
	case protocol.Unreported:
		return screen.Yellow
	}
	return screen.Alarm
}

// Releases prints all that is known of each.
func Releases(w io.Writer, releases []release, s screen.Screen) error {
	p := &screen.Page{Screen: s}
	for i, r := range releases {
		p.Printf("%s%s", when(i > 0, "\n"), p.Paint(screen.Bold, screen.Clean(fmt.Sprintf("Cluster %s, generation %s", r.Cluster, r.Generation))))
		// The branch's latest commit may be another team's.
		own := len(r.Changes) == 0 || slices.ContainsFunc(r.Changes, func(change audit.Change) bool {
			return slices.ContainsFunc(change.Commits, func(c audit.Commit) bool { return c.Commit == r.Commit })
		})
		for _, fact := range [][2]string{
			{"Issued", fmt.Sprintf("%s by %s (trigger: %s)", r.Time.Format(time.RFC3339), r.Actor, r.Trigger)},
			{"Commit", when(own, strings.TrimSpace(r.Commit+" "+r.Subject))},
			{"Branch at", when(!own, r.Commit)},
			{"Author", when(own, r.Author+when(len(r.Authors) > 0, ", established as "+strings.Join(r.Authors, ", ")))},
			{"Approvers", cmp.Or(strings.Join(r.Approvers, ", "), "none needed") + when(r.Content != "", ", for the content "+r.Content)},
			{"Override", r.Reason},
			{"Outcome", string(r.Outcome) + when(r.Node != "", " on "+r.Node) + when(r.Message != "", ": "+r.Message)},
		} {
			if fact[1] != "" {
				p.Hang(fmt.Sprintf("  %-11s", fact[0]+":"), 13, fact[1])
			}
		}
		for _, change := range r.Changes {
			printChange(p, change)
		}
		printStatements(p, r.Statements)
	}
	return p.Flush(w)
}

func printStatements(p *screen.Page, statements []protocol.PastStatement) {
	for i, s := range statements {
		if i == 0 || s.Database != statements[i-1].Database {
			p.Printf("\n  %s", p.Paint(screen.Faint, screen.Clean("-- in database "+s.Database)))
		}
		trouble := screen.Clean("  -- " + string(s.Outcome) + when(s.Message != "", ": "+s.Message))
		p.Printf("  %s;%s", screen.Clean(s.SQL), when(s.Outcome != audit.Succeeded, p.Paint(screen.Red, trouble)))
	}
}
