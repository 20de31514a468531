package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

func (r *run) truncate(f float64) Int {
	if !(f >= -(1<<63) && f < 1<<63) {
		r.refuse(hugeInteger)
	}
	return Int(f)
}

// numeral prepares a text for parsing as a number.
func (r *run) numeral(text string) string {
	r.step(5 + len(text))
	if strings.ContainsFunc(text, func(c rune) bool { return c > unicode.MaxASCII && unicode.IsDigit(c) }) {
		r.refuse("a digit outside ASCII")
	}
	return strings.ToLower(strings.TrimFunc(text, isSpace))
}

// parseInt is Python's int(text, base).
func (r *run) parseInt(text string, base int) (Int, bool) {
	digits := r.numeral(text)
	sign := cutAny(&digits, "+-")
	for prefix, own := range map[string]int{"0b": 2, "0o": 8, "0x": 16} {
		if rest, found := strings.CutPrefix(digits, prefix); found && (base == own || base == 0) {
			digits, base = strings.TrimPrefix(rest, "_"), own
			break
		}
	}
	if base == 0 {
		base = 10
	}
	if strings.Contains("_"+digits+"_", "__") || strings.ContainsAny(digits, "+-") || base < 2 || base > 36 {
		return 0, false
	}
	n, err := strconv.ParseInt(sign+strings.ReplaceAll(digits, "_", ""), base, 64)
	// Only a number out of range comes back with an error and a value.
	if err != nil && n != 0 {
		r.refuse(hugeInteger)
	}
	return Int(n), err == nil
}

var floatSyntax = regexp.MustCompile(`^[+-]?(?:(?:` + digitsPattern + `\.?|(?:` + digitsPattern + `)?\.` + digitsPattern + `)(?:e[+-]?` + digitsPattern + `)?|inf|infinity|nan)$`)

// toFloat is Python's float(v).
func (r *run) toFloat(v Value) (float64, bool) {
	text, isText := r.defined(v).(String)
	if !isText {
		return number(v)
	}
	digits := r.numeral(r.inspect(text))
	if !floatSyntax.MatchString(digits) {
		return 0, false
	}
	if strings.HasSuffix(digits, "nan") {
		return math.NaN(), true
	}
	r.step(20)
	// The only error left is of range, where the infinity that comes back is Python's answer too.
	f, _ := strconv.ParseFloat(strings.ReplaceAll(digits, "_", ""), 64)
	return f, true
}

func intFilter(c *call) Value {
	v, fallback, base := c.subject(), c.optional("default", Int(0)), c.optionalCount("base", 10)
	if n, ok := integer(v); ok {
		return Int(n)
	}
	if text, ok := v.(String); ok {
		if n, ok := c.parseInt(c.inspect(text), base); ok {
			return n
		}
	}
	if f, ok := c.toFloat(v); ok && !math.IsNaN(f) {
		return c.truncate(f)
	}
	return fallback
}

func floatFilter(c *call) Value {
	v, fallback := c.subject(), c.optional("default", Float(0))
	if f, ok := c.toFloat(v); ok {
		return Float(f)
	}
	return fallback
}

func (c *call) subjectNumber() (Value, float64) {
	v := c.subject()
	f, ok := number(v)
	if !ok {
		c.mustBe(v, "value", "a number")
	}
	return v, f
}

func absFilter(c *call) Value {
	v, f := c.subjectNumber()
	return c.signed(choose(math.Signbit(f), "-", "+"), v)
}

func roundFilter(c *call) Value {
	v, f := c.subjectNumber()
	precision, method := c.optionalCount("precision", 0), c.optionalText("method", "common")
	if precision < 0 || precision > 18 {
		c.refuse("rounding with a precision outside 0 to 18")
	}
	n, isInt := integer(v)
	switch {
	case method == "common" && isInt:
		return Int(n)
	case method == "common":
		c.step(floatSteps)
		// Decimal text rounds the exact binary value, half to even, as Python does.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', precision, 64), 64)
		return Float(rounded)
	case method != "ceil" && method != "floor":
		c.fail("the method of round is common, ceil or floor")
	case isInt:
		return Float(f)
	}
	scale := math.Pow10(precision)
	return c.intArithmetic("/", int64(c.truncate(choose(method == "ceil", math.Ceil, math.Floor)(f*scale))), int64(scale))
}
