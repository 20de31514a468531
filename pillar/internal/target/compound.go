package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

type parser struct {
	nodegroups map[string]string
	// open holds the nodegroups that are being expanded.
	open []string
	// words is what is left of the innermost expression.
	words       []string
	cost, depth int
}

func isOperator(word string) bool {
	return word == "and" || word == "or" || word == "not" || word == "(" || word == ")"
}

func (p *parser) compound(words []string) (Matcher, error) {
	outer := p.words
	p.words = words
	defer func() { p.words = outer }()
	if err := p.spend(len(words)); err != nil {
		return nil, err
	}
	matcher, err := p.or()
	if err == nil && len(p.words) > 0 {
		return nil, p.unexpected()
	}
	return matcher, err
}

func (p *parser) unexpected() error {
	switch {
	case len(p.words) == 0:
		return errors.New(`a "(" is never closed`)
	case p.words[0] == ")":
		return errors.New(`a ")" closes nothing`)
	}
	return fmt.Errorf(`expected "and" or "or" before %q`, p.words[0])
}

func (p *parser) at(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) take(word string) bool {
	found := p.at(word)
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *parser) or() (Matcher, error) {
	terms, err := series(p.and, func() bool { return p.take("or") })
	return func(c Cluster) bool {
		return slices.ContainsFunc(terms, func(m Matcher) bool { return m(c) })
	}, err
}

func (p *parser) and() (Matcher, error) {
	// Salt reads "a not b" as "a and not b".
	terms, err := series(p.operand, func() bool { return p.take("and") || p.at("not") })
	return func(c Cluster) bool {
		return !slices.ContainsFunc(terms, func(m Matcher) bool { return !m(c) })
	}, err
}

func series(next func() (Matcher, error), more func() bool) ([]Matcher, error) {
	var terms []Matcher
	for {
		term, err := next()
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
		if !more() {
			return terms, nil
		}
	}
}

func (p *parser) operand() (Matcher, error) {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxDepth:
		return nil, fmt.Errorf("the target is nested more than %d deep", maxDepth)
	case len(p.words) == 0:
		return nil, errors.New("it ends where a target is expected")
	case p.take("not"):
		inner, err := p.operand()
		return func(c Cluster) bool { return !inner(c) }, err
	case p.take("("):
		inner, err := p.or()
		if err == nil && !p.take(")") {
			return nil, p.unexpected()
		}
		return inner, err
	case isOperator(p.words[0]):
		return nil, fmt.Errorf("expected a target before %q", p.words[0])
	}
	word := p.words[0]
	p.words = p.words[1:]
	return p.word(word)
}

func (p *parser) word(word string) (Matcher, error) {
	kind, delimiter, pattern, err := splitWord(word)
	if err != nil {
		return nil, err
	}
	glued := strings.Count(pattern, "(") != strings.Count(pattern, ")")
	if kind == "glob" {
		glued = strings.ContainsAny(pattern, "()")
	}
	if glued && kind != "pcre" && kind != "grain_pcre" {
		return nil, fmt.Errorf("put spaces around the parentheses in %q", word)
	}
	return p.term(kind, pattern, delimiter)
}

// splitWord takes apart a word such as "G@os:Debian" or "G;@url;http://x".
func splitWord(word string) (kind, delimiter, pattern string, err error) {
	prefix, pattern, found := strings.Cut(word, "@")
	if length := utf8.RuneCountInString(prefix); !found || length == 0 || length > 2 || prefix[0] == '(' {
		return "glob", "", word, nil
	}
	kind = map[byte]string{
		'E': "pcre", 'G': "grain", 'I': "pillar", 'J': "pillar_pcre", 'L': "list",
		'N': "nodegroup", 'P': "grain_pcre", 'R': "range", 'S': "ipcidr",
	}[prefix[0]]
	if kind == "" || len(prefix) > 1 && !strings.ContainsAny(prefix[:1], "GPIJ") {
		return "", "", "", fmt.Errorf("%q is not a matcher; use E@, G@, L@, N@, P@ or S@", prefix+"@")
	}
	return kind, cmp.Or(prefix[1:], ":"), pattern, nil
}
