package jinja

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

// jsonWriter lays JSON out as Python does, which encoding/json does not.
type jsonWriter struct {
	*builder
	sortKeys, ascii, html bool
	indent                Value // nil for one line
}

func tojsonFilter(c *call) Value {
	v := c.subject()
	w := jsonWriter{builder: c.builder(), html: true, indent: c.jsonIndent()}
	w.sortKeys, w.ascii = c.truth(c.keyword("sort_keys", Bool(false))), c.truth(c.keyword("ensure_ascii", Bool(true)))
	w.encode(v, 0)
	return w.value()
}

func jsonFilter(c *call) Value {
	v := c.subject()
	w := jsonWriter{builder: c.builder(), sortKeys: c.flag("sort_keys", true), indent: c.jsonIndent()}
	w.encode(v, 0)
	return w.value()
}

func (c *call) jsonIndent() Value {
	v := c.nullable("indent")
	if v == nil {
		return nil
	}
	return c.repeatText(" ", int64(c.asInt(v, "indent")))
}

func (w jsonWriter) encode(v Value, depth int) {
	w.r.enter()
	defer w.r.leave()
	switch v := v.(type) {
	case String:
		w.quote(string(v), `"`, w.escape)
	case *List, *tuple:
		items := w.r.elements(v)
		w.container("[", "]", len(items), depth, func(i int) { w.encode(items[i], depth+1) })
	case *Dict:
		entries := w.r.ordered(v, w.sortKeys)
		w.container("{", "}", len(entries), depth, func(i int) {
			w.quote(w.scalar(entries[i].key), `"`, w.escape)
			w.write(": ")
			w.encode(entries[i].value, depth+1)
		})
	default:
		w.write(w.scalar(v))
	}
}

func (w jsonWriter) scalar(v Value) string {
	switch v := v.(type) {
	case None:
		return "null"
	case Bool:
		return choose(bool(v), "true", "false")
	case Float:
		return strings.Replace(strings.Replace(floatText(float64(v)), "inf", "Infinity", 1), "nan", "NaN", 1)
	case Int, String:
		return w.r.str(v)
	case *tuple:
		w.r.fail("a tuple cannot be a key in JSON")
	}
	w.r.unprintable(v)
	return ""
}

func (w jsonWriter) container(opening, closing string, n, depth int, item func(int)) {
	if w.indent == nil || n == 0 {
		w.joined(opening, closing, n, item)
		return
	}
	for i := range n {
		w.write(choose(i == 0, opening, ",") + "\n")
		w.repeat(w.r.str(w.indent), depth+1)
		item(i)
	}
	w.write("\n")
	w.repeat(w.r.str(w.indent), depth)
	w.write(closing)
}

func (w jsonWriter) escape(c rune) string {
	if short := shortEscape(c, "\"\\\n\r\t\b\f", `"\nrtbf`); short != "" {
		return short
	}
	escaped := ""
	if c < ' ' || w.ascii && c > '~' || w.html && strings.ContainsRune("<>&'", c) {
		for _, unit := range utf16.AppendRune(nil, c) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
	}
	return escaped
}

// parseJSON walks the tokens, since a Go map would lose the order of keys.
func (r *run) parseJSON(text string) (Value, error) {
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return nil, &Error{Line: 1 + strings.Count(text[:max(0, fault.Offset-1)], "\n"), Message: "this is not valid JSON"}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return r.jsonValue(func() json.Token {
		token, err := decoder.Token()
		if err != nil {
			r.fail("this is not valid JSON")
		}
		return token
	}), nil
}

// jsonValue returns nil at the end of an array or object.
func (r *run) jsonValue(next func() json.Token) Value {
	r.enter()
	defer r.leave()
	switch token := next().(type) {
	case nil:
		return None{}
	case bool:
		return Bool(token)
	case string:
		return String(token)
	case json.Number:
		if n, ok := r.parseInt(string(token), 10); ok {
			return n
		}
		f, _ := r.toFloat(String(token))
		return Float(f)
	case json.Delim:
		return r.jsonContainer(token, next)
	}
	return nil
}

func (r *run) jsonContainer(delimiter json.Delim, next func() json.Token) Value {
	switch delimiter {
	case '[':
		list := &List{}
		for item := r.jsonValue(next); item != nil; item = r.jsonValue(next) {
			list.items = r.push(list.items, item)
		}
		return list
	case '{':
		d := r.newDict()
		for key := r.jsonValue(next); key != nil; key = r.jsonValue(next) {
			r.set(d, key, r.jsonValue(next))
		}
		return d
	}
	return nil
}
