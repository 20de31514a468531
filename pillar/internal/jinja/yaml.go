package jinja

import (
	"regexp"
	"strings"
)

// The writer is ours because it must stop at the limits halfway through a value,
// and quote what YAML 1.1 would take for a boolean or a number.

func yamlFilter(c *call) Value {
	v, style := c.subject(), c.optional("flow_style", Bool(true))
	if style == (None{}) {
		c.refuse("the flow_style none")
	}
	return c.built(func(b *builder) {
		if c.truth(style) {
			b.flowYAML(v)
		} else {
			b.blockYAML(v, 0)
		}
	})
}

func yamlEncodeFilter(c *call) Value {
	return c.built(func(b *builder) {
		switch v := c.subject().(type) {
		case String:
			b.doubleQuoted(string(v))
		case None, Bool, Int, Float:
			b.flowYAML(v)
		default:
			c.mustBe(v, "value", "a scalar")
		}
	})
}

// yamlEntries sorts the keys where they are of one kind, as PyYAML does.
func (r *run) yamlEntries(d *Dict) []entry {
	texts, numerals := 0, 0
	for _, e := range d.entries {
		texts += choose(is[String](e.key), 1, 0)
		numerals += choose(isNumber(e.key), 1, 0)
	}
	return r.ordered(d, max(texts, numerals) == len(d.entries))
}

func (b *builder) flowYAML(v Value) {
	b.r.enter()
	defer b.r.leave()
	switch v := v.(type) {
	case None:
		b.write("null")
	case Bool:
		b.write(choose(bool(v), "true", "false"))
	case Int:
		b.repr(v)
	case Float:
		b.write(yamlFloat(float64(v)))
	case String:
		b.yamlText(string(v))
	case *List, *tuple:
		items := b.r.elements(v)
		b.joined("[", "]", len(items), func(i int) { b.flowYAML(items[i]) })
	case *Dict:
		entries := b.r.yamlEntries(v)
		b.joined("{", "}", len(entries), func(i int) {
			b.flowYAML(entries[i].key)
			b.write(": ")
			b.flowYAML(entries[i].value)
		})
	default:
		b.r.unprintable(v)
	}
}

// blockYAML starts where the line stands, and indents the lines after that.
func (b *builder) blockYAML(v Value, indent int) {
	b.r.enter()
	defer b.r.leave()
	if !isFilled(v) {
		b.flowYAML(v)
		return
	}
	items, _ := sequenceItems(v)
	for i, item := range items {
		b.newLine(i > 0, indent)
		b.write("- ")
		b.blockYAML(item, indent+2)
	}
	d, ok := v.(*Dict)
	if !ok {
		return
	}
	for i, e := range b.r.yamlEntries(d) {
		b.newLine(i > 0, indent)
		b.flowYAML(e.key)
		b.write(choose(isFilled(e.value), ":", ": "))
		inner := indent + choose(is[*Dict](e.value), 2, 0)
		b.newLine(isFilled(e.value), inner)
		b.blockYAML(e.value, inner)
	}
}

// isFilled reports whether v is a list, tuple or dict with something in it.
func isFilled(v Value) bool {
	if d, ok := v.(*Dict); ok {
		return len(d.entries) > 0
	}
	items, _ := sequenceItems(v)
	return len(items) > 0
}

func (b *builder) newLine(needed bool, indent int) {
	if needed {
		b.write("\n")
		b.repeat(" ", indent)
	}
}

func yamlFloat(f float64) string {
	text := floatText(f)
	switch {
	case !isFinite(f):
		return text[:len(text)-3] + "." + text[len(text)-3:]
	case !strings.Contains(text, "."):
		// Without a point, YAML 1.1 reads 1e+16 as text.
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}

var (
	// plainText is text, and cannot be anything else, wherever it stands.
	plainText = regexp.MustCompile(`^(?:[\pL_/]|[0-9]+[ac-df-np-wyzA-Z][a-zA-Z]*$|[0-9]+(?:\.[0-9]+){2,})(?: *[\pL\pN_/.@+=()$*-])*$`)
	yamlWord  = regexp.MustCompile(`^(?i:yes|no|true|false|on|off|null|0[xbo].*)$`)
)

func (b *builder) yamlText(s string) {
	b.r.step(5 + 2*len(s))
	switch {
	case plainText.MatchString(s) && !yamlWord.MatchString(s):
		b.write(s)
	case printable(s):
		b.singleQuoted(s)
	default:
		b.doubleQuoted(s)
	}
}

func (b *builder) singleQuoted(s string) {
	if strings.ContainsFunc(s, endsLine) {
		b.r.fail("yaml_squote on several lines is not supported; use yaml_dquote")
	}
	b.quote(s, "'", func(c rune) string { return choose(c == '\'', "''", "") })
}

func (b *builder) doubleQuoted(s string) {
	b.quote(s, `"`, func(c rune) string {
		if i := strings.IndexRune("\u0085\u00a0", c); i >= 0 {
			return choose(i == 0, `\N`, `\_`)
		}
		if c == '\u2028' || c == '\u2029' {
			return choose(c == '\u2028', `\L`, `\P`)
		}
		if short := shortEscape(c, "\x00\a\b\t\n\v\f\r\x1b\"\\", `0abtnvfre"\`); short != "" || c >= ' ' && c <= '~' {
			return short
		}
		return codeEscape(c, "X")
	})
}
