package patroni

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// config is Patroni's configuration. It stays a tree of nodes because Patroni
// takes what a typed decoder refuses, such as a repeated key, and because a
// decoder's errors quote values, among which are passwords.
type config struct {
	// source names it in errors, and relative paths start from dir.
	source, dir string
	// layers are in the order of precedence.
	layers []*yaml.Node
	// variables is true if the PATRONI_* variables come before the layers.
	variables bool
}

const wholeVariable = "PATRONI_CONFIGURATION"

// readConfig keeps to Patroni's order. A file or folder that exists comes first, with the PATRONI_* variables over it.
// Next is PATRONI_CONFIGURATION, which no other variable overrides. Last are the variables alone, but only if no
// file is named: after a typo in its path, Patroni's accounts would be unknown, and so unprotected.
func readConfig(path string) (*config, error) {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return readFiles(path)
	}
	whole := &config{source: wholeVariable}
	if err := whole.add(wholeVariable, []byte(os.Getenv(wholeVariable))); err != nil {
		return nil, err
	}
	switch {
	case len(whole.layers) > 0 && len(whole.layers[0].Content) > 0:
		return whole, nil
	case path != "":
		return readFiles(path)
	}
	return &config{source: "patroni.config_file is not set, and the environment", variables: true}, nil
}

func readFiles(path string) (*config, error) {
	c := &config{source: path, dir: filepath.Dir(path), variables: true}
	files := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		c.dir, files = path, nil
		for _, entry := range entries {
			if ext := filepath.Ext(entry.Name()); !entry.IsDir() && (ext == ".yml" || ext == ".yaml") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("%w; patroni.config_file must name Patroni's configuration, and the agent's user must be able to read it", err)
		}
		if err := c.add(file, text); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *config) add(name string, text []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		// The one syntax error that quotes the file, and an unquoted password that starts with * causes it.
		if strings.Contains(err.Error(), "anchor '") {
			err = errors.New("an alias has no anchor; quote a value that starts with *")
		}
		return fmt.Errorf("%s: %s", name, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	c.layers = slices.Concat(document.Content, c.layers)
	return nil
}

func (c *config) lacks(key string) error {
	if !c.variables {
		return fmt.Errorf("%s has no %s; while that variable is in use, Patroni ignores %s", c.source, key, variable(key))
	}
	return fmt.Errorf("%s has no %s; if Patroni gets it from %s, give the agent that variable too", c.source, key, variable(key))
}

// variable names what overrides a key in Patroni's environment.
func variable(key string) string {
	return "PATRONI_" + strings.ToUpper(strings.ReplaceAll(strings.TrimPrefix(key, "postgresql.authentication."), ".", "_"))
}

func (c *config) get(key string) string {
	value, _ := c.lookup(key)
	return value
}

func (c *config) path(key string) string {
	path := c.get(key)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	absolute, _ := filepath.Abs(filepath.Join(c.dir, path)) // Fails only without a working directory.
	return absolute
}

// lookup gives the text of a dotted key, and a list joined by commas.
func (c *config) lookup(key string) (value string, set bool) {
	if value := os.Getenv(variable(key)); value != "" && c.variables {
		return value, true
	}
	for _, node := range c.layers {
		for part := range strings.SplitSeq(key, ".") {
			if node = child(node, part, map[*yaml.Node]bool{}); node == nil {
				break
			}
			if node.ShortTag() == "!!null" {
				return "", false // A later file takes the key away.
			}
		}
		if node != nil {
			return text(node), true
		}
	}
	return "", false
}

// dynamic looks in the settings that the cluster shares: in Patroni's copy of
// them if that can be read, and otherwise in those that the cluster began with.
func (c *config) dynamic(dataDir, key string) (string, bool) {
	var cached config
	if text, err := os.ReadFile(filepath.Join(dataDir, "patroni.dynamic.json")); err == nil && cached.add("", text) == nil {
		return cached.lookup(key)
	}
	return c.lookup("bootstrap.dcs." + key)
}

// child finds a key in a mapping, or in what is merged into it. The last of a repeated key counts.
func child(node *yaml.Node, key string, seen map[*yaml.Node]bool) *yaml.Node {
	if node = resolved(node); node.Kind != yaml.MappingNode || seen[node] {
		return nil
	}
	seen[node] = true
	var merged []*yaml.Node
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		switch name, value := node.Content[i], resolved(node.Content[i+1]); {
		case name.Value == key:
			return value
		case name.ShortTag() == "!!merge":
			merged = append(merged, items(value)...)
		}
	}
	for _, from := range merged {
		if value := child(from, key, seen); value != nil {
			return value
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func text(node *yaml.Node) string {
	var values []string
	for _, item := range items(node) {
		values = append(values, resolved(item).Value)
	}
	return strings.Join(values, ",")
}
