package form

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// scalarForm is a set of scalars, with the types that an editor gives them. Editors
// read YAML 1.2, so yes and 1_000 are text to them.
type scalarForm struct {
	anyText, anyNumber, isTrue, isFalse bool
	// words are offered to the user, and are valid in any case.
	words []string
	// patterns match other valid text.
	patterns []string
	// low and high bound the whole numbers. They are nil if there are none.
	low, high *int
	// want is the reader's own description, for messages.
	want string
}

func anyScalar() scalarForm {
	return scalarForm{anyText: true, anyNumber: true, isTrue: true, isFalse: true}
}

func trueForm() scalarForm {
	return scalarForm{isTrue: true, patterns: []string{anyCase("true", "yes", "on")}}
}

func falseForm() scalarForm {
	return scalarForm{isFalse: true, patterns: []string{anyCase("false", "no", "off")}}
}

func intForm(low, high int, want string) scalarForm {
	return scalarForm{low: &low, high: &high, want: want, patterns: []string{`^[-+]?(0x[0-9a-fA-F_]+|0b[01_]+|[0-9][0-9_:]*)$`}}
}

func durationForm(want string) scalarForm {
	return scalarForm{low: new(0), high: new(0), want: want, patterns: []string{`^[-+ ]*(0 *|([0-9.][0-9. ]*[dhmnsuµμDHMNSU][sS ]*)+)$`}}
}

// anyCase is a pattern for the words. The patterns of JSON Schema have no flag that ignores case.
func anyCase(words ...string) string {
	choices := make([]string, len(words))
	for i, word := range words {
		for _, r := range word {
			if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
				choices[i] += "[" + string(lower) + string(upper) + "]"
			} else {
				choices[i] += regexp.QuoteMeta(string(r))
			}
		}
	}
	return "^(" + strings.Join(choices, "|") + ")$"
}

func (f scalarForm) or(other scalarForm) scalarForm {
	f.anyText, f.anyNumber = f.anyText || other.anyText, f.anyNumber || other.anyNumber
	f.isTrue, f.isFalse = f.isTrue || other.isTrue, f.isFalse || other.isFalse
	f.words, f.patterns = union(f.words, other.words), union(f.patterns, other.patterns)
	if other.low != nil {
		f.low, f.high = new(min(*cmp.Or(f.low, other.low), *other.low)), new(max(*cmp.Or(f.high, other.high), *other.high))
	}
	f.want = cmp.Or(f.want, other.want)
	return f
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (f scalarForm) takesText() bool { return f.anyText || len(f.words)+len(f.patterns) > 0 }

// addTo relies on each keyword of JSON Schema applying to one type only, so that s may take lists and maps too.
func (f scalarForm) addTo(s *Schema) {
	if f.takesText() {
		s.Type = append(s.Type, typeString)
		f.limitText(s)
	}
	if f.anyNumber {
		s.Type = append(s.Type, typeNumber)
	} else if f.low != nil {
		s.Type, s.Minimum, s.Maximum = append(s.Type, typeInteger), f.low, f.high
	}
	if f.isTrue || f.isFalse {
		s.Type = append(s.Type, typeBoolean)
	}
	if f.isTrue != f.isFalse {
		s.Not = &Schema{Const: &f.isFalse}
	}
}

func (f scalarForm) limitText(s *Schema) {
	if f.anyText {
		return
	}
	text, patterns := s, f.patterns
	if len(f.words) > 0 {
		// The enum is there for completion. The pattern decides.
		text, patterns = &Schema{}, append([]string{anyCase(f.words...)}, patterns...)
		s.AnyOf = []*Schema{{Enum: f.words}, text}
	}
	text.Pattern = strings.Join(patterns, "|")
	if f.want != "" {
		text.PatternError = "Expected " + f.want + "."
	}
}
