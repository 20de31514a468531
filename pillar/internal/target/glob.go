package target

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// Pattern reports whether a text matches.
type Pattern func(text string) bool

// Literal returns the part of a glob before its first wildcard.
func Literal(glob string) string {
	if i := strings.IndexAny(glob, "*?["); i >= 0 {
		return glob[:i]
	}
	return glob
}

// Glob compiles a pattern of Python's fnmatch. Unlike path.Match it negates a
// class with "!", has no escapes, and lets "*" cross any character.
func Glob(glob string) (Pattern, error) {
	if Literal(glob) == glob {
		return func(text string) bool { return text == glob }, nil
	}
	if len(glob) > maxPattern {
		return nil, errLongPattern
	}
	var expression strings.Builder
	for rest := []rune(glob); len(rest) > 0; {
		piece, used := translate(rest)
		expression.WriteString(piece)
		rest = rest[used:]
	}
	return anchored("(?s)", expression.String()+`\z`)
}

// translate turns the first element of a glob into a regular expression.
func translate(glob []rune) (expression string, used int) {
	switch glob[0] {
	case '*':
		return ".*", 1
	case '?':
		return ".", 1
	case '[':
		first := 1
		if len(glob) > 1 && glob[1] == '!' {
			first = 2
		}
		// The first member may be "]", and a class that never ends is text.
		if length := slices.Index(glob[min(first+1, len(glob)):], ']') + 1; length > 0 {
			return class(glob[first:first+length], first == 2), first + length + 1
		}
	}
	return regexp.QuoteMeta(string(glob[0])), 1
}

func class(members []rune, negated bool) string {
	var ranges strings.Builder
	for i := 0; i < len(members); i++ {
		low, high := members[i], members[i]
		if i+2 < len(members) && members[i+1] == '-' {
			i += 2
			high = members[i]
		}
		if low <= high {
			fmt.Fprintf(&ranges, `\x{%x}-\x{%x}`, low, high)
		}
	}
	switch {
	case ranges.Len() == 0 && negated:
		return "."
	case ranges.Len() == 0:
		return `[^\s\S]`
	case negated:
		return "[^" + ranges.String() + "]"
	}
	return "[" + ranges.String() + "]"
}

// patternCost is what a compiled pattern costs however short it is.
const patternCost = 10

func (p *parser) glob(glob string) (Pattern, error) {
	if Literal(glob) != glob {
		if err := p.spend(patternCost + len(glob)); err != nil {
			return nil, err
		}
	}
	return Glob(glob)
}

// expanded is the length of an expression with its repetitions written out.
func expanded(expression *syntax.Regexp) int {
	length := 1 + len(expression.Rune)
	for _, part := range expression.Sub {
		length += expanded(part)
	}
	return length * max(1, expression.Min, expression.Max)
}

// regex compiles a user's expression as Python's re.match would apply it.
func (p *parser) regex(flags, expression string) (Pattern, error) {
	if len(expression) > maxPattern {
		return nil, errLongPattern
	}
	// Go would read this repetition as plain text.
	if strings.Contains(expression, "{,") {
		return nil, errors.New("write {0,N} in place of {,N}")
	}
	// On its own first: "a)|(b" would be well formed once it is wrapped.
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w (look-around and back-references are not supported; combine targets with \"and not\")", err)
	}
	if err := p.spend(patternCost + expanded(parsed)); err != nil {
		return nil, err
	}
	return anchored(flags, expression)
}

func anchored(flags, expression string) (Pattern, error) {
	compiled, err := regexp.Compile(flags + `\A(?:` + expression + ")")
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}
