// Package pattern reads Python's globs and regular expressions, for targets and
// templates alike. It refuses those that Go would read differently or slowly.
package pattern

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxBytes = 4096

var errLong = fmt.Errorf("a pattern is longer than %d bytes", maxBytes)

// Match reports whether a text matches.
type Match func(text string) bool

// Literal returns the part of a glob before its first wildcard.
func Literal(glob string) string {
	if i := strings.IndexAny(glob, "*?["); i >= 0 {
		return glob[:i]
	}
	return glob
}

// Glob compiles a pattern of Python's fnmatch. Unlike path.Match it negates a
// class with "!", has no escapes, and lets "*" cross any character.
func Glob(glob string) (Match, error) {
	if Literal(glob) == glob {
		return func(text string) bool { return text == glob }, nil
	}
	if len(glob) > maxBytes {
		return nil, errLong
	}
	var expression strings.Builder
	for rest := []rune(glob); len(rest) > 0; {
		piece, used := translate(rest)
		expression.WriteString(piece)
		rest = rest[used:]
	}
	return anchored("(?s)" + expression.String() + `\z`)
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
