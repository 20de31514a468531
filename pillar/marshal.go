package pillar

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// MarshalJSON keeps the order of keys and prints Hidden as a mask. It does not
// know a password in plain text from other text: see Masked.
func (n *Node) MarshalJSON() ([]byte, error) {
	var w jsonWriter
	w.strings = json.NewEncoder(&w.out)
	w.strings.SetEscapeHTML(false)
	w.node(n)
	return w.out.Bytes(), nil
}

type jsonWriter struct {
	out     bytes.Buffer
	strings *json.Encoder
}

func (w *jsonWriter) node(n *Node) {
	switch {
	case n == nil:
		w.out.WriteString("null")
	case n.Kind == Map:
		w.series("{}", len(n.Entries), func(i int) {
			w.text(n.Entries[i].Key)
			w.out.WriteByte(':')
			w.node(n.Entries[i].Value)
		})
	case n.Kind == List:
		w.series("[]", len(n.Items), func(i int) { w.node(n.Items[i]) })
	case n.Kind == Hidden:
		w.text(secret.Mask)
	case n.Kind == String || math.IsInf(n.Float, 0) || math.IsNaN(n.Float):
		w.text(n.canonical())
	default:
		w.out.WriteString(n.canonical())
	}
}

func (w *jsonWriter) series(brackets string, length int, write func(int)) {
	w.out.WriteByte(brackets[0])
	for i := range length {
		if i > 0 {
			w.out.WriteByte(',')
		}
		write(i)
	}
	w.out.WriteByte(brackets[1])
}

func (w *jsonWriter) text(text string) {
	_ = w.strings.Encode(text) // A string always encodes, and a buffer takes it.
	w.out.Truncate(w.out.Len() - len("\n"))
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
