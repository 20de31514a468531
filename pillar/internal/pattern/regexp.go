package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// Regexp is a regular expression that has been read but not compiled, so that
// a caller can first refuse it for its size.
type Regexp struct {
	// Source is in Go's syntax.
	Source string
	Tree   *syntax.Regexp
	// Size estimates the compiled program, with repetitions written out.
	Size int
}

var (
	// foreignSyntax finds what both would accept but read differently.
	foreignSyntax = regexp.MustCompile(`\{,|\[:\w+:\]|\\[pPQzC1-9]|\\x\{`)
	ignoresCase   = regexp.MustCompile(`\(\?[a-zU]*i`)
	wideRange     = regexp.MustCompile(`(?s)\[.*-[^[:ascii:]]`)
)

// Parse reads one of Python's regular expressions. Its errors do not quote it.
func Parse(source string) (Regexp, error) {
	if len(source) > maxBytes {
		return Regexp{}, errLong
	}
	// Escaped backslashes are blanked, so that what follows them is not taken for an escape.
	bare := strings.ReplaceAll(source, `\\`, "__")
	if foreignSyntax.MatchString(bare) {
		return Regexp{}, errors.New(`a regular expression with a back-reference, [:class:], \p, \Q, \z or {,N} (write {0,N}) is not supported`)
	}
	// Go's parser folds a range one character at a time, which takes seconds for wide ones.
	if ignoresCase.MatchString(bare) && wideRange.MatchString(bare) {
		return Regexp{}, errors.New("ignoring case in a regular expression with a range outside ASCII is not supported; list the characters")
	}
	source = strings.NewReplacer(`\\`, `\\`, `\Z`, `\z`).Replace(source)
	tree, err := syntax.Parse(source, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return Regexp{}, fmt.Errorf("the regular expression has %s; look-around is not supported", fault.Code)
	}
	return Regexp{source, tree, size(tree)}, err
}

func size(tree *syntax.Regexp) int {
	// A class is one instruction, which grows with its ranges.
	total := 1 + len(tree.Rune)/16
	if tree.Op == syntax.OpLiteral {
		total = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		total += size(part)
	}
	return total * max(1, tree.Min, tree.Max)
}

// AtStart compiles r as Python's re.match applies it.
func (r Regexp) AtStart() (Match, error) { return anchored(r.Source) }

func anchored(source string) (Match, error) {
	compiled, err := regexp.Compile(`\A(?:` + source + ")")
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}
