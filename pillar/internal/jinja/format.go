package jinja

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// formatter is one call of the string method format.
type formatter struct {
	*run
	positional []Value
	named      *Dict
	// automatic counts the fields without a name, and numbered those with a number.
	automatic, numbered int
}

func formatMethod(format string, c *call) Value {
	f := &formatter{run: c.run, positional: c.rest(), named: c.restKeywords()}
	return f.expand(format)
}

func (f *formatter) expand(format string) String {
	f.enter()
	defer f.leave()
	f.scan(len(format))
	b := f.builder()
	for {
		i := strings.IndexAny(format, "{}")
		if i < 0 {
			b.write(format)
			return b.value()
		}
		b.write(format[:i])
		format = format[i:]
		if len(format) > 1 && format[1] == format[0] {
			b.write(format[:1])
			format = format[2:]
			continue
		}
		end := closingBrace(format)
		if end < 0 {
			f.fail("the format has a brace without its partner; double it to print it")
		}
		f.replace(b, format[1:end])
		format = format[end+1:]
	}
}

// closingBrace finds the partner of the brace that s starts with, or is -1.
func closingBrace(s string) int {
	depth := 0
	for i, c := range []byte(s) {
		switch c {
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 {
				return choose(depth == 0, i, -1)
			}
		}
	}
	return -1
}

func (f *formatter) replace(b *builder, text string) {
	name, spec, _ := strings.Cut(text, ":")
	name, conversion, converted := strings.Cut(name, "!")
	v := f.value(name)
	switch {
	case conversion == "s":
		v = String(f.str(v))
	case conversion == "r":
		v = String(f.repr(v))
	case converted:
		f.refuse("a conversion other than !s and !r")
	}
	if spec = string(f.expand(spec)); spec == "" {
		b.write(f.str(v))
	} else {
		b.formatField(spec, v)
	}
}

// cutName takes what comes before the next attribute or subscript.
func cutName(rest *string) string {
	end := strings.IndexAny(*rest, ".[")
	if end < 0 {
		end = len(*rest)
	}
	name := (*rest)[:end]
	*rest = (*rest)[end:]
	return name
}

func (f *formatter) value(path string) Value {
	const label = "a field of the format"
	v := f.argument(cutName(&path))
	for path != "" {
		f.step(2)
		if cutAny(&path, ".") != "" {
			v = f.attribute(v, cutName(&path), label)
			continue
		}
		key, rest, closed := strings.Cut(path[1:], "]")
		if path[0] != '[' || !closed {
			f.fail("the format has a malformed field")
		}
		if path = rest; isDigits(key) {
			v = f.item(v, Int(cutCount(&key)), label)
		} else {
			v = f.item(v, String(key), label)
		}
	}
	return v
}

func (f *formatter) argument(name string) Value {
	index := f.automatic
	switch {
	case name == "":
		f.automatic++
	case isDigits(name):
		index = cutCount(&name)
		f.numbered++
	default:
		return f.namedValue(f.named, name)
	}
	if f.automatic > 0 && f.numbered > 0 {
		f.fail("the format mixes {} with numbered fields")
	}
	if index >= len(f.positional) {
		f.fail("the format has more fields than it was given values")
	}
	return f.positional[index]
}

func (r *run) parseField(spec string, numeric bool) field {
	f := field{precision: -1}
	if _, n := utf8.DecodeRuneInString(spec); len(spec) > n && strings.ContainsAny(spec[n:n+1], "<>=^") {
		f.fill, spec = spec[:n], spec[n:]
	}
	f.align, f.sign, f.alternate = cutAny(&spec, "<>=^"), cutAny(&spec, "+- "), cutAny(&spec, "#") != ""
	if f.fill == "" && cutAny(&spec, "0") != "" {
		f.fill, f.align = "0", cmp.Or(f.align, choose(numeric, "=", "<"))
	}
	f.fill, f.align = cmp.Or(f.fill, " "), cmp.Or(f.align, choose(numeric, ">", "<"))
	f.width, f.group = cutCount(&spec), cutAny(&spec, ",_")
	if len(spec) > 1 && isDigits(spec[1:2]) && cutAny(&spec, ".") != "" {
		f.precision = cutCount(&spec)
	}
	if f.verb = cutAny(&spec, "sdboxXeEfFgG%"); spec != "" {
		r.refuse("a format field whose type is not one of s, d, b, o, x, e, f, g and %%")
	}
	return f
}

func (b *builder) formatField(spec string, v Value) {
	text, isText := v.(String)
	n, isInt := integer(v)
	x, isNumeric := number(v)
	switch f := b.r.parseField(spec, isNumeric); {
	case isText && f.allows("s") && f.sign+f.group == "" && !f.alternate && f.align != "=":
		b.textField(f, string(text))
	case isInt && f.allows("dboxX") && f.precision < 0:
		b.intField(f, n)
	case isNumeric && f.allows("eEfFgG%"):
		b.floatField(f, x)
	default:
		b.r.wrongKind(v, "a field of the format does not suit %s", v.kind())
	}
}
