// Package notify tells people what waits for them and what has happened, through webhooks.
// Each hook follows the audit trail from a stored position, so it loses nothing in a restart and delays no release. Start with New.
package notify

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// Kind is what a message is about.
type Kind string

// The kinds.
const (
	Waiting  Kind = "waiting"
	Rejected Kind = "rejected"
	Refused  Kind = "refused"
	Applied  Kind = "applied"
	Failed   Kind = "failed"
	Drift    Kind = "drift"
)

// The formats.
const (
	formatSlack       = "slack"
	formatCloudEvents = "cloudevents"
)

// Hook is one entry under `notify` in master.yaml.
type Hook struct {
	On []Kind `yaml:"on"`
	// URLFile and SecretFile are read at each use, so they can be replaced while the master runs.
	URLFile    string `yaml:"url_file"`
	Format     string `yaml:"format"`
	SecretFile string `yaml:"secret_file"`
	// Clusters is a target. It and Teams let everything through if they are empty.
	Clusters string   `yaml:"clusters"`
	Teams    []string `yaml:"teams"`
}

// UnmarshalYAML refuses an unknown key, since a misspelt filter would send a channel more than was meant.
func (h *Hook) UnmarshalYAML(node *yaml.Node) error {
	known := []string{"on", "url_file", "format", "secret_file", "clusters", "teams"}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if key := node.Content[i]; !slices.Contains(known, key.Value) {
			return fmt.Errorf("line %d: notify has the unknown key %q; use %s", key.Line, key.Value, strings.Join(known, ", "))
		}
	}
	type plain Hook
	if node.Decode((*plain)(h)) != nil {
		return fmt.Errorf("line %d: write each entry of notify as {on: [waiting], url_file: FILE, format: slack}; teams is a list too", node.Line)
	}
	return nil
}

// Hooks is the `notify` key.
type Hooks []Hook

// ResolvePaths makes relative paths relative to base.
func (hooks Hooks) ResolvePaths(base string) {
	for i := range hooks {
		for _, path := range []*string{&hooks[i].URLFile, &hooks[i].SecretFile} {
			if *path != "" && !filepath.IsAbs(*path) {
				*path = filepath.Join(base, *path)
			}
		}
	}
}

// Check reads the files, and contacts nobody.
func (hooks Hooks) Check() error {
	for i, hook := range hooks {
		if err := hook.check(); err != nil {
			return fmt.Errorf("notify, entry %d: %w", i+1, err)
		}
	}
	return nil
}

// Examine is `doctor`'s check that each filter can match. The fleet may be nil.
func (hooks Hooks) Examine(listed *fleet.Fleet) (checks checkup.List) {
	if listed == nil || !listed.Listed() {
		return nil
	}
	for i, hook := range hooks {
		if _, err := listed.Select(cmp.Or(hook.Clusters, "*")); err != nil {
			checks.Warn("notify", fmt.Sprintf("entry %d: %v", i+1, err), "correct `clusters` in master.yaml")
		}
		for _, team := range hook.Teams {
			if _, known := listed.Teams[team]; !known {
				checks.Warn("notify", fmt.Sprintf("entry %d: fleet.yaml has no team %q", i+1, team), "correct `teams` in master.yaml")
			}
		}
	}
	return checks
}

func (h *Hook) check() error {
	kinds := []Kind{Waiting, Rejected, Refused, Applied, Failed, Drift}
	switch {
	case len(h.On) == 0 || slices.ContainsFunc(h.On, func(k Kind) bool { return !slices.Contains(kinds, k) }):
		return fmt.Errorf("on is %v; choose one or more of %v", h.On, kinds)
	case h.Format != formatSlack && h.Format != formatCloudEvents:
		return fmt.Errorf("format is %q; use %s, which also suits Mattermost, or %s", h.Format, formatSlack, formatCloudEvents)
	case h.URLFile == "":
		return errors.New("url_file is not set; give a file that holds the webhook's address")
	case (h.Format == formatCloudEvents) != (h.SecretFile != ""):
		return fmt.Errorf("secret_file signs the messages, and goes with format %s only; that format needs it", formatCloudEvents)
	}
	// Only fleet.yaml knows the nodegroups.
	if _, err := pillar.ParseTarget(cmp.Or(h.Clusters, "*"), nil); err != nil && !strings.Contains(h.Clusters, "N@") {
		return fmt.Errorf("clusters: %w", err)
	}
	_, _, err := h.read()
	return err
}

// read gives the address and the signing key. Its errors quote neither, since a chat's address is its password.
func (h *Hook) read() (address string, key secret.Text, err error) {
	text, err := secret.ReadFile(h.URLFile)
	if err != nil {
		return "", key, fmt.Errorf("url_file: %w", err)
	}
	address = strings.TrimSpace(text.Reveal())
	switch parsed, err := url.Parse(address); {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return "", key, fmt.Errorf("url_file: %s must hold an https address alone, on one line", h.URLFile)
	case parsed.Scheme == "http" && parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback():
		return "", key, fmt.Errorf("url_file: the address in %s is plain http, so anyone on the way could read it; use https", h.URLFile)
	}
	if h.SecretFile != "" {
		if key, err = secret.ReadFile(h.SecretFile); err != nil {
			return "", key, fmt.Errorf("secret_file: %w", err)
		}
	}
	return address, key, nil
}
