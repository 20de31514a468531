package pillar

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Numbers as YAML 1.1 spells them, narrowed as in PyYAML: 1e3 and 089 are text.
var (
	integerForm = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$`)
	floatForm   = regexp.MustCompile(`^([-+]?[0-9][0-9_]*\.|\.[0-9])[0-9_]*([eE][-+][0-9]+)?$|^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*$`)
)

// typed returns the value that Salt gives to a scalar without quotes or tag.
func typed(text string) Node {
	n := Node{Kind: String, Text: text}
	switch text {
	case "", "~", "null", "Null", "NULL":
		n.Kind = Null
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		n.Kind, n.Bool = Bool, true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		n.Kind = Bool
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		n.Kind, n.Float = Float, math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		n.Kind, n.Float = Float, math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		n.Kind, n.Float = Float, math.NaN()
	default:
		const longestNumber = 400
		if text[0] > '9' || len(text) > longestNumber {
			break
		}
		if value, ok := integer(text); ok {
			n.Kind, n.Int = Int, value
		} else if floatForm.MatchString(text) {
			n.Kind, n.Float = Float, sexagesimal(text)
		}
	}
	return n
}

// integer is false for a number past 64 bits too, which keeps its digits as text.
func integer(text string) (int64, bool) {
	if !integerForm.MatchString(text) {
		return 0, false
	}
	if strings.Contains(text, ":") {
		value := sexagesimal(text)
		return int64(value), math.Abs(value) < 1<<53
	}
	// Salt drops leading zeros so that a mode such as 0644 keeps its digits.
	if !strings.ContainsAny(text, "bx") {
		text = cmp.Or(strings.TrimLeft(text, "0"), "0")
	}
	value, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 0, 64)
	return value, err == nil
}

// sexagesimal reads a number that may have places of sixty, as in 1:30.5.
func sexagesimal(text string) float64 {
	digits, negative := strings.CutPrefix(strings.ReplaceAll(text, "_", ""), "-")
	var value float64
	for place := range strings.SplitSeq(digits, ":") {
		part, _ := strconv.ParseFloat(place, 64) // Out of range is infinity, as in Python.
		value = value*60 + part
	}
	if negative {
		return -value
	}
	return value
}

// canonical spells a scalar's value, where Text spells what was typed.
func (n *Node) canonical() string {
	switch n.Kind {
	case Null:
		return "null"
	case Bool:
		return strconv.FormatBool(n.Bool)
	case Int:
		return strconv.FormatInt(n.Int, 10)
	case Float:
		return formatFloat(n.Float)
	}
	return n.Text
}

// formatFloat always prints a point, without which YAML 1.1 sees no float.
func formatFloat(value float64) string {
	magnitude, format := math.Abs(value), byte('f')
	switch {
	case math.IsNaN(value):
		return ".nan"
	case math.IsInf(value, 1):
		return ".inf"
	case math.IsInf(value, -1):
		return "-.inf"
	case magnitude >= 1e16 || magnitude < 1e-4 && value != 0:
		format = 'e'
	}
	text := strconv.FormatFloat(value, format, -1, 64)
	if strings.Contains(text, ".") {
		return text
	}
	if format == 'e' {
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text + ".0"
}
