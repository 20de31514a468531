package jinja

import "strings"

// percent is Python's "format % values".
func (r *run) percent(format String, values Value) Value {
	pending := []Value{values}
	if t, ok := values.(*tuple); ok {
		pending = t.items
	}
	b := r.builder()
	for rest, found := r.inspect(format), true; found; {
		var literal string
		literal, rest, found = strings.Cut(rest, "%")
		b.write(literal)
		switch {
		case !found:
		case cutAny(&rest, "%") != "":
			b.write("%")
		case cutAny(&rest, "(") != "":
			var key string
			key, rest, _ = strings.Cut(rest, ")")
			b.percentField(&rest, r.namedValue(values, key))
			pending = nil
		case len(pending) == 0:
			r.fail(`the format has more fields than "%%" has values`)
		default:
			b.percentField(&rest, pending[0])
			pending = pending[1:]
		}
	}
	if _, named := values.(*Dict); len(pending) > 0 && !named {
		r.refuse(`giving "%%" more values than the format has fields`)
	}
	return b.value()
}

func (r *run) namedValue(values Value, key string) Value {
	d, ok := values.(*Dict)
	if !ok {
		r.wrongKind(values, "a format with names needs a dict, not %s", values.kind())
	}
	v := r.get(d, String(key))
	if v == nil {
		r.fail("the format names %s, which the dict lacks", shown(key))
	}
	return v
}

func parsePercentField(rest *string) field {
	after := strings.TrimLeft(*rest, "#0- +")
	flags := (*rest)[:len(*rest)-len(after)]
	*rest = after
	f := field{fill: " ", align: ">", alternate: strings.Contains(flags, "#"), width: cutCount(rest), precision: -1}
	if cutAny(rest, ".") != "" {
		f.precision = cutCount(rest)
	}
	f.verb = cutAny(rest, "srdiuoxXeEfFgG")
	if strings.ContainsAny(flags, "+ ") {
		f.sign = choose(strings.Contains(flags, "+"), "+", " ")
	}
	if strings.Contains(flags, "-") {
		f.align = "<"
	} else if strings.Contains(flags, "0") && f.verb != "s" && f.verb != "r" {
		f.fill, f.align = "0", "="
	}
	return f
}

func (b *builder) percentField(rest *string, v Value) {
	f := parsePercentField(rest)
	n, isInt := integer(v)
	x, isNumeric := number(v)
	switch {
	case f.verb == "":
		b.r.refuse(`a "%%" field that is not one of s, r, d, i, u, o, x, e, f and g`)
	case f.verb == "s":
		b.textField(f, b.r.str(v))
	case f.verb == "r":
		b.textField(f, b.r.repr(v))
	case isNumeric && f.allows("eEfFgG"):
		b.floatField(f, x)
	case isInt:
		b.intField(f, n)
	case isNumeric && f.allows("diu"):
		b.intField(f, int64(b.r.truncate(x)))
	default:
		b.r.wrongKind(v, "%%%s cannot format %s", f.verb, v.kind())
	}
}
