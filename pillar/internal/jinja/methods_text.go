package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// textFunction is a string method, which may also serve as a filter.
type textFunction func(text string, c *call) Value

func stringMethod(receiver String, name string) function {
	f := textMethod(name)
	if f == nil {
		return nil
	}
	return func(c *call) Value { return f(c.inspect(receiver), c) }
}

func textMethod(name string) textFunction {
	switch name {
	case "upper":
		return func(s string, c *call) Value { return c.upper(s) }
	case "lower":
		return func(s string, c *call) Value { return c.lower(s) }
	case "capitalize":
		return func(s string, c *call) Value { return c.capitalize(s) }
	case "title":
		return titleMethod
	case "strip", "lstrip", "rstrip":
		return func(s string, c *call) Value { return c.strip(s, name != "rstrip", name != "lstrip") }
	case "startswith":
		return func(s string, c *call) Value { return c.hasAffix(s, strings.HasPrefix) }
	case "endswith":
		return func(s string, c *call) Value { return c.hasAffix(s, strings.HasSuffix) }
	case "removeprefix":
		return func(s string, c *call) Value { return String(strings.TrimPrefix(s, c.text("prefix"))) }
	case "removesuffix":
		return func(s string, c *call) Value { return String(strings.TrimSuffix(s, c.text("suffix"))) }
	case "split", "rsplit":
		return func(s string, c *call) Value { return c.split(s, name == "rsplit") }
	case "splitlines":
		return func(s string, c *call) Value { return &List{c.splitLines(s, c.flag("keepends", false))} }
	case "partition", "rpartition":
		return func(s string, c *call) Value { return c.partition(s, name == "rpartition") }
	case "join":
		return func(s string, c *call) Value {
			return c.join(c.required("iterable"), s, func(v Value) string { return string(c.asString(v, "each item")) })
		}
	case "replace":
		return func(s string, c *call) Value {
			return c.replace(s, c.text("old"), string(c.asString(c.required("new"), "new")), c.optionalCount("count", -1))
		}
	case "format":
		return formatMethod
	case "count":
		return func(s string, c *call) Value { return Int(strings.Count(s, c.text("sub"))) }
	case "find", "rfind", "index", "rindex":
		return func(s string, c *call) Value { return c.search(s, name[0] == 'r', strings.HasSuffix(name, "index")) }
	case "ljust", "rjust", "center":
		return func(s string, c *call) Value {
			return c.justify(s, name, c.count("width"), c.optionalText("fillchar", " "))
		}
	case "zfill":
		return zfillMethod
	case "isdigit", "isdecimal", "isnumeric", "isalpha", "isalnum", "isspace", "islower", "isupper":
		return func(s string, c *call) Value { return Bool(c.classify(s, name)) }
	case "casefold", "encode", "expandtabs", "format_map", "isascii", "isidentifier", "isprintable", "istitle", "maketrans", "swapcase", "translate":
		return func(_ string, c *call) Value { return unsupported(c) }
	}
	return nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c >= utf8.RuneSelf })
}

// recase applies Unicode's full mappings, as Python does: "ß" becomes "SS".
func (r *run) recase(s string, caser func(language.Tag, ...cases.Option) cases.Caser) String {
	r.step(5 + len(s)/2)
	return r.newText(caser(language.Und).String(s))
}

func (r *run) upper(s string) String { return r.recase(s, cases.Upper) }
func (r *run) lower(s string) String { return r.recase(s, cases.Lower) }

func (r *run) capitalize(s string) String {
	_, n := utf8.DecodeRuneInString(s)
	return r.recase(s[:n], cases.Title) + r.lower(s[n:])
}

func isCased(c rune) bool { return unicode.IsUpper(c) || unicode.IsLower(c) || unicode.IsTitle(c) }

// recaseWords passes each run of characters that are in a word through change.
func (r *run) recaseWords(s string, inWord func(rune) bool, change func(string) String) String {
	b := r.builder()
	for s != "" {
		word := strings.TrimLeftFunc(s, func(c rune) bool { return !inWord(c) })
		rest := strings.TrimLeftFunc(word, inWord)
		b.write(s[:len(s)-len(word)])
		b.write(string(change(word[:len(word)-len(rest)])))
		s = rest
	}
	return b.value()
}

func titleMethod(s string, c *call) Value { return c.recaseWords(s, isCased, c.capitalize) }

func (c *call) strip(s string, left, right bool) String {
	unwanted := isSpace
	if v := c.nullable("chars"); v != nil {
		chars := c.asText(v, "chars")
		c.inspect(String(s))
		unwanted = func(r rune) bool {
			c.step(1 + len(chars)/64)
			return strings.ContainsRune(chars, r)
		}
	}
	if left {
		s = strings.TrimLeftFunc(s, unwanted)
	}
	if right {
		s = strings.TrimRightFunc(s, unwanted)
	}
	return String(s)
}

// noBounds refuses the start and end that Python's searches take.
func (c *call) noBounds() {
	if len(c.args) > 0 {
		c.refuse("%s with a start or an end", c.name)
	}
}

func (c *call) hasAffix(s string, has func(s, affix string) bool) Value {
	affixes := []Value{c.required("affix")}
	c.noBounds()
	if t, ok := affixes[0].(*tuple); ok {
		affixes = t.items
	}
	return Bool(slices.ContainsFunc(affixes, func(affix Value) bool { return has(s, c.asText(affix, "affix")) }))
}

func (c *call) search(s string, fromRight, mustFind bool) Value {
	i := choose(fromRight, strings.LastIndex, strings.Index)(s, c.text("sub"))
	c.noBounds()
	if i >= 0 {
		return Int(utf8.RuneCountInString(s[:i]))
	}
	if mustFind {
		c.fail("%s did not find the text", c.name)
	}
	return Int(-1)
}

// cutAt splits off the part before the first separator, or after the last.
func cutAt(s, separator string, fromRight bool) (part, rest string, found bool) {
	if !fromRight {
		return strings.Cut(s, separator)
	}
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[i+len(separator):], s[:i], true
	}
	return s, "", false
}

// cutWord splits off the first or last word. s has no space at that end, nor has rest.
func cutWord(s string, fromRight bool) (word, rest string, more bool) {
	inWord := func(c rune) bool { return !isSpace(c) }
	if fromRight {
		rest = strings.TrimRightFunc(s, inWord)
		word, rest = s[len(rest):], strings.TrimRightFunc(rest, isSpace)
	} else {
		rest = strings.TrimLeftFunc(s, inWord)
		word, rest = s[:len(s)-len(rest)], strings.TrimLeftFunc(rest, isSpace)
	}
	return word, rest, rest != ""
}

func (c *call) separator(v Value) string {
	separator := c.asText(v, "sep")
	if separator == "" {
		c.fail("%s needs a separator that is not empty", c.name)
	}
	return separator
}

func (c *call) split(s string, fromRight bool) Value {
	cut, more := cutWord, true
	if v := c.nullable("sep"); v != nil {
		separator := c.separator(v)
		cut = func(s string, fromRight bool) (string, string, bool) { return cutAt(s, separator, fromRight) }
	} else {
		s = choose(fromRight, strings.TrimRightFunc, strings.TrimLeftFunc)(s, isSpace)
		more = s != ""
	}
	var parts []Value
	for limit := c.optionalCount("maxsplit", -1); more && len(parts) != limit; {
		var part string
		part, s, more = cut(s, fromRight)
		parts = c.push(parts, String(part))
	}
	if more {
		parts = c.push(parts, String(s))
	}
	if fromRight {
		slices.Reverse(parts)
	}
	return &List{parts}
}

func (c *call) partition(s string, fromRight bool) Value {
	separator := c.separator(c.required("sep"))
	part, rest, found := cutAt(s, separator, fromRight)
	t := c.newTuple(String(part), String(choose(found, separator, "")), String(rest))
	if fromRight {
		slices.Reverse(t.items)
	}
	return t
}

func endsLine(c rune) bool {
	return c >= '\n' && c <= '\r' || c >= 0x1c && c <= 0x1e || c == 0x85 || c == 0x2028 || c == 0x2029
}

func (r *run) splitLines(s string, keepEnds bool) (lines []Value) {
	for s != "" {
		end := strings.IndexFunc(s, endsLine)
		if end < 0 {
			return r.push(lines, String(s))
		}
		_, n := utf8.DecodeRuneInString(s[end:])
		next := end + choose(strings.HasPrefix(s[end:], "\r\n"), 2, n)
		lines = r.push(lines, String(s[:choose(keepEnds, next, end)]))
		s = s[next:]
	}
	return lines
}

func (r *run) join(items Value, separator string, text func(Value) string) String {
	b, before := r.builder(), ""
	for item := range r.each(items) {
		b.write(before)
		b.write(text(item))
		before = separator
	}
	return b.value()
}

func (r *run) replace(s, old, replacement string, limit int) String {
	n := strings.Count(s, old)
	if limit >= 0 {
		n = min(n, limit)
	}
	r.step(n)
	r.allocateText(clamp(int64(len(s)) + int64(n)*int64(len(replacement)-len(old))))
	return String(strings.Replace(s, old, replacement, n))
}

func (c *call) justify(s, how string, width int, fill string) String {
	if utf8.RuneCountInString(fill) != 1 {
		c.fail("%s needs one character to fill with", c.name)
	}
	missing := max(0, width-utf8.RuneCountInString(s))
	before := choose(how == "rjust", missing, 0)
	if how == "center" {
		// Python puts the odd character on the left when the width is odd.
		before = missing/2 + missing&width&1
	}
	b := c.builder()
	b.repeat(fill, before)
	b.write(s)
	b.repeat(fill, missing-before)
	return b.value()
}

func zfillMethod(s string, c *call) Value {
	b, sign := c.builder(), cutAny(&s, "+-")
	b.pad(field{fill: "0", align: "=", width: c.count("width")}, sign, s)
	return b.value()
}

func (c *call) classify(s, method string) bool {
	c.step(len(s) / 2)
	all := func(is func(rune) bool) bool { return s != "" && strings.TrimLeftFunc(s, is) == "" }
	switch method {
	case "islower", "isupper":
		wanted := choose(method == "islower", unicode.IsLower, unicode.IsUpper)
		return strings.ContainsFunc(s, wanted) && all(func(r rune) bool { return wanted(r) || !isCased(r) })
	case "isspace":
		return all(isSpace)
	case "isalpha":
		return all(unicode.IsLetter)
	case "isalnum":
		return all(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) })
	case "isdigit", "isnumeric":
		// Go has no tables for these two properties.
		if !isASCII(s) {
			c.refuse("%s on text outside ASCII", method)
		}
	}
	return all(unicode.IsDigit)
}
