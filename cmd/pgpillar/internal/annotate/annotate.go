// Package annotate prints a check's findings in the forms that forges show beside a pull request's lines.
package annotate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// note is a finding or a fault. One that several clusters share is shown once.
type note struct {
	protocol.Place
	rule, text string
	blocks     bool
}

// gather puts dir before each path, since a forge's paths start at the top of the repository.
func gather(dir string, outcomes []protocol.Outcome) (notes []note, clusters map[note][]string) {
	if !filepath.IsLocal(dir) {
		dir = "."
	}
	clusters = map[note][]string{}
	for _, o := range outcomes {
		add := func(n note) {
			// Both forges need a line. What has none is about the cluster as a whole.
			n.File, n.Line = path.Join(filepath.ToSlash(dir), cmp.Or(n.File, "fleet.yaml")), max(n.Line, 1)
			if clusters[n] == nil {
				notes = append(notes, n)
			}
			clusters[n] = append(clusters[n], o.Cluster)
		}
		for _, fault := range o.Faults {
			add(note{fault.Place, "pgpillar", fault.Message, !fault.Warning})
		}
		for _, finding := range o.Findings {
			add(note{finding.Place, finding.Policy, finding.Text(), finding.Blocks()})
		}
	}
	return notes, clusters
}

func (n note) message(clusters []string) string {
	if clusters[0] == "" {
		return screen.Clean(n.text)
	}
	return screen.Clean(n.text + " [" + screen.SomeOf(clusters) + "]")
}

// GitHub prints workflow commands, which make annotations.
func GitHub(w io.Writer, dir string, outcomes []protocol.Outcome) error {
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C").Replace
	notes, clusters := gather(dir, outcomes)
	for _, n := range notes {
		command := "warning"
		if n.blocks {
			command = "error"
		}
		message := strings.ReplaceAll(n.message(clusters[n]), "%", "%25")
		if _, err := fmt.Fprintf(w, "::%s file=%s,line=%d,title=%s::%s\n", command, property(n.File), n.Line, property(n.rule), message); err != nil {
			return err
		}
	}
	return nil
}

type violation struct {
	Description string `json:"description"`
	CheckName   string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

// GitLab prints a code-quality report.
func GitLab(w io.Writer, dir string, outcomes []protocol.Outcome) error {
	notes, clusters := gather(dir, outcomes)
	report, seen := make([]violation, len(notes)), map[string]int{}
	for i, n := range notes {
		// Without its line, a finding that has only moved is not taken for a new one.
		identity := fmt.Sprintf("%q %q %q", n.File, n.rule, n.text)
		seen[identity]++
		v := violation{Description: n.message(clusters[n]), CheckName: n.rule, Severity: "minor"}
		v.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, identity, seen[identity])))
		if v.Location.Path, v.Location.Lines.Begin = n.File, n.Line; n.blocks {
			v.Severity = "blocker"
		}
		report[i] = v
	}
	return json.NewEncoder(w).Encode(report)
}
