package jinja

import "errors"

func dataFilter(name string) function {
	switch name {
	case "tojson":
		return tojsonFilter
	case "json":
		return jsonFilter
	case "yaml":
		return yamlFilter
	case "yaml_encode":
		return yamlEncodeFilter
	case "yaml_dquote":
		return func(c *call) Value { return c.built(func(b *builder) { b.doubleQuoted(c.str(c.subject())) }) }
	case "yaml_squote":
		return func(c *call) Value { return c.built(func(b *builder) { b.singleQuoted(c.str(c.subject())) }) }
	case "load_yaml", "load_json", "load_text":
		return func(c *call) Value {
			v := c.subject()
			if m, ok := v.(*module); ok {
				return c.decode(name[len("load_"):], c.str(m), m.out.lines)
			}
			return c.decode(name[len("load_"):], string(c.asString(v, "value")), []Position{c.position()})
		}
	}
	return nil
}

func (r *run) built(write func(*builder)) String {
	b := r.builder()
	write(b)
	return b.value()
}

// maxData bounds a text before it is parsed, as a parser cannot be stopped halfway.
const maxData = 2 << 20

// parseToCopy is how much longer it takes to parse a value than to copy it.
const parseToCopy = 10

// decode reads text as "yaml", "json" or "text". lines are the origins of its lines.
func (r *run) decode(format, text string, lines []Position) Value {
	if format == "text" {
		return String(text)
	}
	if len(text) > maxData {
		r.fail("the %s to load is longer than %d MiB; split it", format, maxData>>20)
	}
	r.step(200 + len(text))
	r.allocate(len(text))
	var v Value
	var err error
	switch {
	case format == "json":
		v, err = r.parseJSON(text)
	case r.env.ParseYAML == nil:
		r.refuse("loading YAML here")
	default:
		if v, err = r.env.ParseYAML(lines[0].File, text); err == nil {
			before := r.steps
			v = r.deepCopy(v)
			r.step(parseToCopy * (r.steps - before))
		}
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		at := (&Output{lines: lines}).Position(fault.Line)
		panic(abort{&Error{at.File, at.Line, fault.Message}})
	}
	if err != nil {
		r.fail("cannot load the %s: %v", format, err)
	}
	return v
}

// ordered returns the entries of d, sorted by key if asked.
func (r *run) ordered(d *Dict, sorted bool) []entry {
	if !sorted {
		return d.entries
	}
	keys := r.sorted(d, itself, false)
	entries := make([]entry, len(keys))
	for i, key := range keys {
		entries[i] = entry{key: key, value: r.get(d, key)}
	}
	return entries
}
