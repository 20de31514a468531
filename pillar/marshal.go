package pillar

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// MarshalJSON keeps the order of keys and prints Hidden as a mask. It does not
// know a password in plain text from other text: see Masked.
func (n *Node) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	err := n.writeJSON(jsontext.NewEncoder(&out, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true)))
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func (n *Node) writeJSON(e *jsontext.Encoder) error {
	switch {
	case n == nil:
		return e.WriteToken(jsontext.Null)
	case n.Kind == Map:
		err := e.WriteToken(jsontext.BeginObject)
		for _, entry := range n.Entries {
			err = cmp.Or(err, e.WriteToken(jsontext.String(entry.Key)), entry.Value.writeJSON(e))
		}
		return cmp.Or(err, e.WriteToken(jsontext.EndObject))
	case n.Kind == List:
		err := e.WriteToken(jsontext.BeginArray)
		for _, item := range n.Items {
			err = cmp.Or(err, item.writeJSON(e))
		}
		return cmp.Or(err, e.WriteToken(jsontext.EndArray))
	case n.Kind == Hidden:
		return e.WriteToken(jsontext.String(secret.Mask))
	case n.Kind == String || math.IsInf(n.Float, 0) || math.IsNaN(n.Float):
		return e.WriteToken(jsontext.String(n.canonical()))
	}
	return e.WriteValue(jsontext.Value(n.canonical()))
}

// MarshalYAML is MarshalJSON for yaml.v3. ParseYAML reads the result back as the
// same data.
func (n *Node) MarshalYAML() (any, error) { return n.yamlNode(), nil }

func (n *Node) yamlNode() *yaml.Node {
	if n == nil {
		n = &Node{}
	}
	raw := &yaml.Node{Kind: yaml.ScalarNode}
	switch n.Kind {
	case Map:
		raw.Kind = yaml.MappingNode
		for _, entry := range n.Entries {
			raw.Content = append(raw.Content, yamlText(entry.Key), entry.Value.yamlNode())
		}
	case List:
		raw.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			raw.Content = append(raw.Content, item.yamlNode())
		}
	case Hidden:
		return yamlText(secret.Mask)
	case String:
		return yamlText(n.Text)
	default:
		raw.Value = n.canonical()
	}
	return raw
}

// yamlText quotes what Salt would read as another type, what a terminal would
// not show, and the indented first lines that yaml.v3 garbles in a block.
func yamlText(text string) *yaml.Node {
	raw := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	invisible := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	if typed(text).Kind != String || text == "<<" || text == "=" || text[0] <= ' ' || strings.ContainsFunc(text, invisible) {
		raw.Style = yaml.DoubleQuotedStyle
	}
	return raw
}
