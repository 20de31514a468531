package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// str is Python's str.
func (r *run) str(v Value) string {
	switch v := v.(type) {
	case String:
		return string(v)
	case Int:
		return strconv.FormatInt(int64(v), 10)
	case *module:
		return v.out.text.String()
	}
	if isLenient(v) {
		return ""
	}
	return r.repr(v)
}

// repr is Python's repr.
func (r *run) repr(v Value) string {
	b := r.builder()
	b.repr(v)
	return b.text.String()
}

func (b *builder) repr(v Value) {
	b.r.enter()
	defer b.r.leave()
	switch v := v.(type) {
	case None:
		b.write("None")
	case Bool:
		b.write(choose(bool(v), "True", "False"))
	case Int:
		b.write(b.r.str(v))
	case Float:
		b.write(floatText(float64(v)))
	case String:
		b.quotePython(string(v))
	case *List:
		b.joined("[", "]", len(v.items), func(i int) { b.repr(v.items[i]) })
	case *tuple:
		b.joined("(", choose(len(v.items) == 1, ",)", ")"), len(v.items), func(i int) { b.repr(v.items[i]) })
	case *Dict:
		b.joined("{", "}", len(v.entries), func(i int) {
			b.repr(v.entries[i].key)
			b.write(": ")
			b.repr(v.entries[i].value)
		})
	default:
		b.r.unprintable(v)
	}
}

// unprintable refuses what Python would print as an address or a type name.
func (r *run) unprintable(v Value) {
	hint := ""
	switch r.defined(v).(type) {
	case *iterator, *view, *numbers, *set:
		hint = `; add "| list"`
	case *builtin, *macro:
		hint = "; call it, or write x['items'] for a key that is named like a method"
	case *secrets:
		hint = "; name one of its keys"
	}
	r.fail("printing %s is not supported%s", v.kind(), hint)
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (b *builder) joined(opening, closing string, n int, item func(i int)) {
	b.write(opening)
	for i := range n {
		if i > 0 {
			b.write(", ")
		}
		item(i)
	}
	b.write(closing)
}

func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 0):
		return choose(f < 0, "-inf", "inf")
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	return choose(strings.Contains(text, "."), text, text+".0")
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return !unicode.IsPrint(c) })
}

// quote writes text between quotes. escape returns "" for a character that stands as it is.
func (b *builder) quote(text, quote string, escape func(rune) string) {
	b.r.scan(len(text))
	b.write(quote)
	from := 0
	for i, c := range text {
		if escaped := escape(c); escaped != "" {
			b.write(text[from:i])
			b.write(escaped)
			from = min(len(text), i+len(string(c)))
		}
	}
	b.write(text[from:])
	b.write(quote)
}

// shortEscape looks c up in characters, and returns the letter in the same place after a backslash.
func shortEscape(c rune, characters, letters string) string {
	if i := strings.IndexRune(characters, c); i >= 0 {
		return `\` + letters[i:i+1]
	}
	return ""
}

// codeEscape spells a character by its number. digits is the verb "x" or "X".
func codeEscape(c rune, digits string) string {
	switch {
	case c <= 0xff:
		return fmt.Sprintf(`\x%02`+digits, c)
	case c <= 0xffff:
		return fmt.Sprintf(`\u%04`+digits, c)
	}
	return fmt.Sprintf(`\U%08`+digits, c)
}

func (b *builder) quotePython(text string) {
	quote := choose(strings.Contains(text, "'") && !strings.Contains(text, `"`), `"`, "'")
	characters, letters := "\\\n\r\t"+quote, `\nrt`+quote
	b.quote(text, quote, func(c rune) string {
		if short := shortEscape(c, characters, letters); short != "" || unicode.IsPrint(c) {
			return short
		}
		return codeEscape(c, "x")
	})
}
