package program

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/checkup"
)

// PrintChecks prints findings for people, or one JSON object a line. It returns an error if a check has failed.
func PrintChecks(checks checkup.List, asJSON bool) error {
	var err error
	if asJSON {
		err = PrintVersioned(checks...)
	} else {
		err = writeChecks(os.Stdout, checks, screen.Of(os.Stdout))
	}
	if failed := slices.DeleteFunc(slices.Clone(checks), func(c checkup.Check) bool { return c.Level != checkup.Failed }); err == nil && len(failed) > 0 {
		return fmt.Errorf("%s failed", screen.Count(len(failed), "check"))
	}
	return err
}

// finding is a check that came out the same in several places.
type finding struct {
	checkup.Check
	places []string
	// varies is true if the check passed in all places, but with different texts.
	varies bool
}

func section(c checkup.Check) string {
	switch c.Where {
	case "":
		return "This host"
	case "master":
		return "The master"
	}
	return "The clusters"
}

// gather merges equal checks into one finding. For the clusters, it also merges all passes of the same check.
func gather(checks checkup.List) (findings []*finding) {
	byKey := map[checkup.Check]*finding{}
	for _, check := range checks {
		key := check
		key.Where = section(check)
		remote := check.Where != "" && check.Where != "master"
		if remote && check.Level == checkup.OK {
			key.Found = ""
		}
		if byKey[key] == nil {
			byKey[key] = &finding{Check: check}
			findings = append(findings, byKey[key])
		}
		if f := byKey[key]; remote {
			f.places, f.varies = append(f.places, check.Where), f.varies || f.Found != check.Found
		}
	}
	return findings
}

func (f *finding) text() string {
	switch {
	case f.varies:
		return screen.SomeOf(f.places)
	case len(f.places) > 0:
		return f.Found + " [" + screen.SomeOf(f.places) + "]"
	}
	return f.Found
}

func writeChecks(w io.Writer, checks checkup.List, s screen.Screen) error {
	const indent = 24
	p, findings := &screen.Page{Screen: s}, gather(checks)
	styles := map[checkup.Level]screen.Style{checkup.OK: screen.Green, checkup.Warning: screen.Notice, checkup.Failed: screen.Alarm}
	for i, f := range findings {
		if title := section(f.Check); i == 0 {
			p.Printf("%s", p.Paint(screen.Bold, title))
		} else if title != section(findings[i-1].Check) {
			p.Printf("\n%s", p.Paint(screen.Bold, title))
		}
		level := p.Paint(styles[f.Level], fmt.Sprintf("%-7s", screen.Clean(string(f.Level))))
		p.Hang(fmt.Sprintf("  %s  %-11s  ", level, screen.Clean(f.Name)), indent, strings.ReplaceAll(f.text(), "\n", "; "))
		if f.Fix != "" {
			p.Hang(strings.Repeat(" ", indent)+p.Paint(screen.Bold, "Fix: "), indent+len("Fix: "), f.Fix)
		}
	}
	return p.Flush(w)
}
