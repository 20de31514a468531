package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// External is one entry of ext_pillar.
type External struct {
	// Path may hold {cluster}, Salt's {minion}, which is the same, and {env}.
	Path string
	// NestingKey, if set, is the key under which the secret's keys appear.
	NestingKey string
}

// UnmarshalYAML reads Salt's forms: `vault: PATH`, `vault: path=PATH`, and `vault:` with `path` or `conf`, and `nesting_key`.
func (e *External) UnmarshalYAML(node *yaml.Node) error {
	var entry map[string]yaml.Node
	if node.Decode(&entry) != nil || len(entry) != 1 || entry["vault"].Kind == 0 {
		return fmt.Errorf("line %d: an entry of ext_pillar must be `vault: PATH`; no other external pillar is supported", node.Line)
	}
	value := entry["vault"]
	var path string
	var options map[string]string
	if value.Decode(&path) != nil && value.Decode(&options) != nil {
		return fmt.Errorf("line %d: ext_pillar: vault takes a path, in quotes if it begins with {, or path and nesting_key", node.Line)
	}
	for key := range options {
		if (key != "path" && key != "conf" && key != "nesting_key") || (options["path"] != "" && options["conf"] != "") {
			return fmt.Errorf("line %d: ext_pillar: vault takes only one path, and nesting_key", node.Line)
		}
	}
	*e = External{strings.TrimPrefix(cmp.Or(path, options["path"], options["conf"]), "path="), options["nesting_key"]}
	return nil
}

// MarshalYAML writes what UnmarshalYAML reads.
func (e External) MarshalYAML() (any, error) {
	if e.NestingKey == "" {
		return map[string]string{"vault": e.Path}, nil
	}
	return map[string]map[string]string{"vault": {"path": e.Path, "nesting_key": e.NestingKey}}, nil
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// Expand returns the entry with the clean path that it has for one cluster.
func Expand(e External, cluster, env string) (External, error) {
	values := map[string]string{"{minion}": cluster, "{cluster}": cluster, "{env}": env}
	var errs []error
	path := placeholder.ReplaceAllStringFunc(e.Path, func(name string) string {
		value, known := values[name]
		if !known {
			errs = append(errs, fmt.Errorf("ext_pillar: %s is not supported in a path; use {cluster}, {minion} or {env}", name))
		} else if !IsName(value) {
			errs = append(errs, fmt.Errorf("ext_pillar: %s is %q, which cannot be part of a Vault path", name, value))
		}
		return value
	})
	if len(errs) > 0 {
		return External{}, errs[0]
	}
	path, err := CleanPath(path)
	if err != nil {
		return External{}, fmt.Errorf("ext_pillar: %w", err)
	}
	return External{path, e.NestingKey}, nil
}

// Merge reads expanded entries in order and merges them as Salt does. A path with no secret is skipped,
// but not a deleted secret: an earlier entry's value would then take its place as the password.
func (v *View) Merge(ctx context.Context, entries []External) (Data, error) {
	var merged Data
	for _, entry := range entries {
		data, err := v.Read(ctx, entry.Path)
		if errors.Is(err, ErrNoSecret) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Path, err)
		}
		if entry.NestingKey != "" {
			data = Data{entry.NestingKey: map[string]any(data)}
		}
		merged = merge(merged, data)
	}
	return merged, nil
}

func merge(earlier, later map[string]any) map[string]any {
	merged := make(map[string]any, len(earlier)+len(later))
	maps.Copy(merged, earlier)
	for key, value := range later {
		below, wasMap := merged[key].(map[string]any)
		if above, isMap := value.(map[string]any); wasMap && isMap {
			value = merge(below, above)
		}
		merged[key] = value
	}
	return merged
}
