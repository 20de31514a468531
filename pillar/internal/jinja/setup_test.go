package jinja

import (
	"context"
	"io/fs"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"gopkg.in/yaml.v3"
)

// tree is a set of files by name.
type tree map[string]string

func (files tree) environment() *Environment {
	return &Environment{
		Load: func(name string) (Source, error) {
			text, ok := files[name]
			if !ok {
				return Source{}, fs.ErrNotExist
			}
			return Source{name, name, text}, nil
		},
		ParseYAML: func(_ *Budget, _, text string) (Value, error) { return parseYAML(text) },
	}
}

// parseYAML stands in for the pillar's reader, which imports this package. It
// takes the tag !fault for an error on that line.
func parseYAML(text string) (Value, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || document.IsZero() {
		return None{}, err
	}
	var fault error
	var convert func(*yaml.Node) Value
	convert = func(n *yaml.Node) Value {
		list, dict := NewList(), NewDict()
		for i, child := range n.Content {
			list.items = append(list.items, convert(child))
			if n.Kind == yaml.MappingNode && i%2 == 1 {
				dict.Set(list.items[i-1], list.items[i])
			}
		}
		switch n.Tag {
		case "!!map":
			return dict
		case "!!seq":
			return list
		case "!!null":
			return None{}
		case "!!int":
			var i int64
			if n.Decode(&i) == nil {
				return Int(i)
			}
		case "!fault":
			fault = &Error{Line: n.Line, Message: "faulty YAML"}
		}
		return String(n.Value)
	}
	v := convert(document.Content[0])
	return v, fault
}

func variablesOf(t testing.TB, object string) map[string]Value {
	t.Helper()
	v, err := (&run{ctx: context.Background(), budget: &Budget{}}).parseJSON(object)
	if err != nil {
		t.Fatal(err)
	}
	variables := map[string]Value{}
	for _, e := range v.(*Dict).entries {
		variables[string(e.key.(String))] = e.value
	}
	return variables
}

func app(text string) Source { return Source{"app.sls", "app.sls", text} }

// corpus is the content of testdata/corpus.txtar.
type corpus struct {
	files          tree
	valid, invalid []string
	variables      map[string]Value
}

func readCorpus(t testing.TB) corpus {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/corpus.txtar")
	if err != nil {
		t.Fatal(err)
	}
	c := corpus{files: tree{}}
	for _, file := range archive.Files {
		c.files[file.Name] = string(file.Data)
	}
	for line := range strings.Lines(c.files["expressions"]) {
		c.valid = append(c.valid, "{{ "+line+"}}")
	}
	c.valid = append(c.valid, strings.Split(c.files["templates"], "\n===\n")...)
	c.invalid = strings.Split(c.files["errors"], "\n===\n")
	c.variables = variablesOf(t, c.files["variables.json"])
	return c
}

func (c corpus) render(ctx context.Context, text string) (string, error) {
	out, err := c.files.environment().Render(ctx, &Budget{}, app(text), c.variables, nil)
	if err != nil {
		return "", err
	}
	return out.Text, nil
}
