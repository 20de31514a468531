package daemon

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Setting gives one key a value from outside the file.
type Setting struct {
	// Origin is the variable or flag, for messages.
	Origin string
	// Key is dotted, such as http.listen.
	Key string
	// Value is taken as it is for text, and is otherwise YAML. A list needs no brackets.
	Value string
}

// serviceLink ends the variables that Kubernetes sets for a service that is named like the daemon.
var serviceLink = regexp.MustCompile(`^(SERVICE_(HOST|PORT)|PORT)(_|$)`)

// Environment returns the settings among environ. The variable of a key of C is
// prefix and then the key in capitals, with _ for a dot. Any other with the prefix is an error.
func Environment[C any](prefix string, environ []string) (settings []Setting, err error) {
	names := Keys[C]()
	var variables []string
	for _, name := range names {
		variables = append(variables, prefix+strings.ToUpper(strings.ReplaceAll(name, ".", "_")))
	}
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(variable, prefix)
		if i := slices.Index(variables, variable); i >= 0 {
			settings = append(settings, Setting{variable, names[i], value})
		} else if ours && !serviceLink.MatchString(rest) {
			return nil, unknown("variable", variable, variables)
		}
	}
	return settings, nil
}

func (r *reader) set(s Setting) {
	r.origin, r.seen = func(*yaml.Node) string { return s.Origin }, map[string]bool{}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s.Value}
	if field, known := r.keys[s.Key]; known && pointedAt(field.Type).Kind() != reflect.String {
		text := strings.TrimSpace(s.Value)
		if field.Type.Kind() == reflect.Slice && !strings.HasPrefix(text, "[") {
			text = fmt.Sprintf("[%s]", text)
		}
		// What is not YAML stays text, and is refused below in the key's own terms.
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) == nil && len(document.Content) == 1 {
			node = document.Content[0]
		}
	}
	r.assign(s.Key, node, node)
}
