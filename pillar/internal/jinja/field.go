package jinja

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// field is how "%" or format lays out one value. Empty strings are omitted options.
type field struct {
	fill, align, sign, group, verb string
	alternate                      bool
	width                          int
	precision                      int // or -1
}

const maxPrecision = 100

// cutAny takes the first character of *rest if it is one of these.
func cutAny(rest *string, characters string) string {
	if *rest == "" || !strings.Contains(characters, (*rest)[:1]) {
		return ""
	}
	first := (*rest)[:1]
	*rest = (*rest)[1:]
	return first
}

// cutCount takes leading digits. None count as 0.
func cutCount(rest *string) int {
	after := strings.TrimLeft(*rest, "0123456789")
	// Too many digits give the largest integer, which a limit then refuses.
	n, _ := strconv.ParseInt((*rest)[:len(*rest)-len(after)], 10, 64)
	*rest = after
	return clamp(n)
}

// pad writes the prefix (a sign, "0x") and the body in the width of the field.
func (b *builder) pad(f field, prefix, body string) {
	missing := 0
	if f.width > 0 {
		missing = max(0, f.width-len(prefix)-utf8.RuneCountInString(b.r.inspect(String(body))))
	}
	var before, between int
	switch f.align {
	case ">":
		before = missing
	case "^":
		before = missing / 2
	case "=":
		between = missing
	}
	b.repeat(f.fill, before)
	b.write(prefix)
	b.repeat(f.fill, between)
	b.write(body)
	b.repeat(f.fill, missing-before-between)
}

func (b *builder) textField(f field, text string) {
	if f.precision >= 0 {
		runes := b.r.runes(String(text))
		text = string(runes[:min(len(runes), f.precision)])
	}
	b.pad(f, "", text)
}

// allows reports whether the verb is one of these, or is omitted.
func (f field) allows(verbs string) bool { return strings.Contains(verbs, f.verb) }

func (f field) signOf(negative bool) string {
	if negative {
		return "-"
	}
	return strings.TrimPrefix(f.sign, "-")
}

// grouped separates the thousands in the digits that text starts with.
func (b *builder) grouped(f field, text string) string {
	if f.group == "" {
		return text
	}
	if f.align == "=" && f.fill == "0" || strings.ContainsAny(f.verb, "boxX") {
		b.r.refuse("grouping digits with zero padding or in another base than 10")
	}
	for i := len(text) - len(strings.TrimLeft(text, "0123456789")) - 3; i > 0; i -= 3 {
		b.r.step(4)
		text = text[:i] + f.group + text[i:]
	}
	return text
}

func (b *builder) intField(f field, n int64) {
	base := 10
	if i := strings.Index("boxX", f.verb); i >= 0 && f.verb != "" {
		base = [...]int{2, 8, 16, 16}[i]
	}
	digits := strings.TrimPrefix(strconv.FormatInt(n, base), "-")
	if f.verb == "X" {
		digits = strings.ToUpper(digits)
	}
	digits = string(b.r.repeatText("0", int64(f.precision-len(digits)))) + digits
	prefix := f.signOf(n < 0)
	if f.alternate && base != 10 {
		prefix += "0" + f.verb
	}
	b.pad(f, prefix, b.grouped(f, digits))
}

// floatSteps stands for exact decimal conversion, which is slow far from 1.
const floatSteps = 200

func (b *builder) floatField(f field, x float64) {
	if f.alternate || f.precision > maxPrecision || f.verb == "" && f.precision >= 0 || !isFinite(x) {
		b.r.refuse(`formatting infinity, or a float with "#", over %d digits or a precision but no type,`, maxPrecision)
	}
	b.r.step(floatSteps)
	size, precision := math.Abs(x), choose(f.precision < 0, 6, f.precision)
	var digits string
	switch f.verb {
	case "":
		digits = floatText(size)
	case "%":
		digits = strconv.FormatFloat(size*100, 'f', precision, 64) + "%"
	default:
		digits = strconv.FormatFloat(size, choose(f.verb == "F", 'f', f.verb[0]), precision, 64)
	}
	b.pad(f, f.signOf(math.Signbit(x)), b.grouped(f, digits))
}
