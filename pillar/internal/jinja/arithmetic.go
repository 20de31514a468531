package jinja

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

// integer reads an Int or, as Python does, a Bool.
func integer(v Value) (int64, bool) {
	switch v := v.(type) {
	case Int:
		return int64(v), true
	case Bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func number(v Value) (float64, bool) {
	if f, ok := v.(Float); ok {
		return float64(f), true
	}
	n, ok := integer(v)
	return float64(n), ok
}

func isNumber(v Value) bool {
	_, ok := number(v)
	return ok
}

func (r *run) signed(sign string, v Value) Value {
	if n, ok := integer(v); ok {
		return r.intArithmetic(sign, 0, n)
	}
	f, ok := v.(Float)
	if !ok {
		r.wrongKind(v, "cannot put %q before %s", sign, v.kind())
	}
	if sign == "-" {
		return -f
	}
	return f
}

func (r *run) arithmetic(operator string, a, b Value) Value {
	if format, ok := a.(String); ok && operator == "%" {
		return r.percent(format, b)
	}
	i, aIsInt := integer(r.defined(a))
	j, bIsInt := integer(r.defined(b))
	x, aIsNumber := number(a)
	y, bIsNumber := number(b)
	var result Value
	switch {
	case aIsNumber && bIsNumber && y == 0 && (operator[0] == '/' || operator == "%"):
		r.fail("division by zero")
	case aIsInt && bIsInt:
		return r.intArithmetic(operator, i, j)
	case aIsNumber && bIsNumber:
		return Float(r.floatArithmetic(operator, x, y))
	case operator == "+":
		result = r.concatenate(a, b)
	case operator == "*" && bIsInt:
		result = r.repeat(a, j)
	case operator == "*" && aIsInt:
		result = r.repeat(b, i)
	}
	if result == nil {
		r.refuse("%q between %s and %s", operator, a.kind(), b.kind())
	}
	return result
}

func (r *run) concatenate(a, b Value) Value {
	if x, y, ok := sameSequences(a, b); ok {
		r.allocateItems(len(x) + len(y))
		return sameKind(a, slices.Concat(x, y))
	}
	x, aIsText := a.(String)
	y, bIsText := b.(String)
	if !aIsText || !bIsText {
		return nil
	}
	r.allocateText(len(x) + len(y))
	return x + y
}

func (r *run) repeatText(text string, times int64) String {
	n := max(0, clamp(times))
	r.allocateText(clamp(int64(len(text)) * int64(n)))
	return String(strings.Repeat(text, n))
}

func (r *run) repeat(v Value, times int64) Value {
	if text, ok := v.(String); ok {
		return r.repeatText(r.inspect(text), times)
	}
	items, ok := sequenceItems(v)
	if !ok {
		return nil
	}
	n := max(0, clamp(times))
	r.allocateItems(clamp(int64(len(items)) * int64(n)))
	return sameKind(v, slices.Repeat(items, n))
}

func (r *run) multiply(a, b int64) int64 {
	product := a * b
	if a != 0 && (product/a != b || a == -1 && b == math.MinInt64) {
		r.refuse(hugeInteger)
	}
	return product
}

func (r *run) intArithmetic(operator string, a, b int64) Value {
	switch operator {
	case "+":
		if a+b > a != (b > 0) {
			r.refuse(hugeInteger)
		}
		return Int(a + b)
	case "-":
		if a-b < a != (b > 0) {
			r.refuse(hugeInteger)
		}
		return Int(a - b)
	case "*":
		return Int(r.multiply(a, b))
	case "/":
		r.step(10)
		quotient, _ := big.NewRat(a, b).Float64()
		return Float(math.Copysign(quotient, float64(a)*float64(b)))
	case "**":
		return r.intPower(a, b)
	}
	quotient, remainder := a/b, a%b
	if remainder != 0 && remainder < 0 != (b < 0) {
		quotient, remainder = quotient-1, remainder+b
	}
	if operator == "%" {
		return Int(remainder)
	}
	if b == -1 {
		quotient = r.multiply(a, b)
	}
	return Int(quotient)
}

func (r *run) intPower(base, exponent int64) Value {
	if exponent < 0 {
		return Float(r.floatPower(float64(base), float64(exponent)))
	}
	result := int64(1)
	for ; exponent > 0; exponent >>= 1 {
		r.step(1)
		if exponent&1 == 1 {
			result = r.multiply(result, base)
		}
		if exponent > 1 {
			base = r.multiply(base, base)
		}
	}
	return Int(result)
}

func (r *run) floatArithmetic(operator string, a, b float64) float64 {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	case "**":
		return r.floatPower(a, b)
	}
	// math.Mod takes a turn for each power of two between its operands.
	_, high := math.Frexp(a)
	_, low := math.Frexp(b)
	r.step(max(0, high-low) / 2)
	remainder := math.Mod(a, b)
	quotient := (a - remainder) / b
	if remainder != 0 && remainder < 0 != (b < 0) {
		quotient, remainder = quotient-1, remainder+b
	}
	if operator == "%" {
		return math.Copysign(remainder, b)
	}
	return math.Copysign(math.Round(quotient), a/b)
}

// floatPower avoids math.Pow, whose last digit often differs from Python's.
func (r *run) floatPower(base, exponent float64) float64 {
	const largest = 1024
	switch {
	case exponent == 0.5 && base >= 0:
		return math.Abs(math.Sqrt(base))
	case exponent != math.Trunc(exponent) || math.Abs(exponent) > largest || !isFinite(base):
		r.refuse("a power of infinity, or with an exponent that is a fraction or above %d,", largest)
	case base == 0 && exponent < 0:
		r.fail("division by zero")
	}
	r.step(10 + int(math.Abs(exponent)))
	exact, factor := big.NewFloat(1).SetPrec(256), big.NewFloat(base)
	for range int(math.Abs(exponent)) {
		exact.Mul(exact, factor)
	}
	if exponent < 0 {
		exact.Quo(big.NewFloat(1), exact)
	}
	result, _ := exact.Float64()
	if !isFinite(result) {
		r.fail("the power is too large")
	}
	return result
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }
