package pillar

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// json reads the document as JSON, which YAML 1.1 would misread in places:
// 1e3, tabs, and characters escaped as surrogate pairs.
func (d *document) json() (*Node, error) {
	if strings.TrimSpace(d.text) == "" {
		return &Node{Position: d.locate(1)}, nil
	}
	if err := d.checkSeparators(); err != nil {
		return nil, err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(d.text), new(json.RawMessage))); ok {
		// The library's message quotes a character, which may be part of a secret.
		return nil, d.locate(lineAt(d.text, int(syntax.Offset)-1)).Errorf("invalid JSON; check the commas, quotes and brackets")
	}
	reader := jsonReader{decoder: json.NewDecoder(strings.NewReader(d.text)), text: d.text, line: 1}
	reader.decoder.UseNumber()
	raw, err := reader.value()
	if err != nil {
		return nil, d.locate(reader.line).Errorf("invalid JSON")
	}
	return d.root(raw)
}

// jsonReader gives JSON the shape of parsed YAML, so that one set of rules and
// limits serves both.
type jsonReader struct {
	decoder      *json.Decoder
	text         string
	offset, line int
}

func (r *jsonReader) value() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := int(r.decoder.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end

	raw := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case string:
		raw.Value, raw.Style = token, yaml.DoubleQuotedStyle
	case json.Number:
		if raw.Value = token.String(); strings.ContainsAny(raw.Value, ".eE") {
			raw.Tag, raw.Style = "!!float", yaml.TaggedStyle
		}
	case bool:
		raw.Value = fmt.Sprint(token)
	case json.Delim:
		if raw.Kind = yaml.SequenceNode; token == '{' {
			raw.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.value()
			if err != nil {
				return nil, err
			}
			raw.Content = append(raw.Content, child)
		}
		_, err = r.decoder.Token()
	}
	return raw, err
}
