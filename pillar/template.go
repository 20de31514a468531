package pillar

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/pgpillar/pgpillar/pillar/internal/jinja"
)

// saltenv is the one Salt environment that is served.
const saltenv = "base"

// evaluate runs a file through its pipeline.
func (r *rendering) evaluate(f *file, sls string, defaults *Node) (sized, error) {
	r.current = Position{File: f.path}
	p, text, err := splitPipeline(f)
	if err != nil {
		return sized{}, err
	}
	locate, identity := linesOf(f.path), ""
	if p.jinja && f.tagged {
		output, err := r.tree.templates.Render(r.meter.start(), jinja.Source{Name: f.name, File: f.path, Text: text}, r.variables(sls, defaults))
		if fault, ok := errors.AsType[*jinja.Error](err); ok {
			return sized{}, &Error{Position{fault.File, fault.Line}, fault.Message}
		} else if err != nil {
			return sized{}, Position{f.path, 1}.Errorf("%v", err)
		}
		text, identity = output.Text, outputIdentity(output)
		locate = func(line int) Position { return Position(output.Position(line)) }
	}
	if !r.spend(size{bytes: len(text)}, Position{f.path, 1}) {
		return sized{}, nil
	}
	return r.tree.documents.get(f.name, identity, func() (sized, error) { return p.parse(f, text, locate) })
}

// meter bounds the work of all of a cluster's templates, each of which may stay
// within its own limit. The interpreter looks at its context as it starts and then
// every 10,000 steps, so counting the looks measures work where a clock would
// measure the machine's load.
type meter struct {
	context.Context
	steps int
	// next is what the next look adds.
	next int
}

func (m *meter) start() context.Context {
	m.next = 1000
	return m
}

func (m *meter) Err() error {
	m.steps, m.next = m.steps+m.next, 10_000
	if m.steps > maxTemplateSteps {
		return fmt.Errorf("with this file the cluster's templates take more than the limit of %d steps", maxTemplateSteps)
	}
	return m.Context.Err()
}

// outputIdentity tells outputs apart by their text and by where it was written:
// the same line may come from either branch of an "if".
func outputIdentity(output *jinja.Output) string {
	identity := append([]byte(output.Text), 0)
	file := ""
	for line := range strings.Count(output.Text, "\n") + 1 {
		at := output.Position(line + 1)
		if at.File != file {
			file = at.File
			identity = append(append(append(identity, 0), file...), 0)
		}
		identity = binary.AppendUvarint(identity, uint64(at.Line))
	}
	return string(identity)
}

func (r *rendering) variables(sls string, defaults *Node) map[string]jinja.Value {
	opts := jinja.NewDict()
	opts.Set(jinja.String("id"), jinja.String(r.cluster.Name))
	opts.Set(jinja.String("saltenv"), jinja.String(saltenv))
	opts.Set(jinja.String("pillarenv"), jinja.None{})
	variables := map[string]jinja.Value{}
	if defaults != nil {
		for _, entry := range defaults.Entries {
			variables[entry.Key] = templateValue(entry.Value)
		}
	}
	variables["grains"], variables["opts"] = r.grains, opts
	variables["saltenv"], variables["sls"] = jinja.String(saltenv), jinja.String(sls)
	return variables
}

func templateValue(n *Node) jinja.Value {
	switch n.Kind {
	case Null:
		return jinja.None{}
	case Bool:
		return jinja.Bool(n.Bool)
	case Int:
		return jinja.Int(n.Int)
	case Float:
		return jinja.Float(n.Float)
	case List:
		items := make([]jinja.Value, len(n.Items))
		for i, item := range n.Items {
			items[i] = templateValue(item)
		}
		return jinja.NewList(items...)
	case Map:
		dict := jinja.NewDict()
		for _, entry := range n.Entries {
			key := Node{Kind: String, Text: entry.Key}
			if entry.bare {
				key = typed(entry.Key)
			}
			dict.Set(templateValue(&key), templateValue(entry.Value))
		}
		return dict
	}
	if n.Secret.Kind == SecretGPG {
		// This is ciphertext, which the included file may print as it would its own.
		return jinja.String(n.Secret.Text.Reveal())
	}
	return jinja.String(n.Text)
}

func (t *Tree) loadTemplate(name string) (jinja.Source, error) {
	f, err := t.file(name)
	if err != nil {
		return jinja.Source{}, err
	}
	return jinja.Source{Name: f.name, File: f.path, Text: f.text}, nil
}

func (t *Tree) importYAML(file, text string) (jinja.Value, error) {
	return t.imports.get(file, text, func() (jinja.Value, error) {
		root, err := (&document{text: text, locate: linesOf(file)}).yaml()
		if fault, ok := errors.AsType[*Error](err); ok {
			return nil, &jinja.Error{File: file, Line: fault.Position.Line, Message: fault.Message}
		} else if err != nil {
			return nil, err
		}
		return templateValue(root), nil
	})
}
