// Package target parses Salt's target expressions and matches clusters against
// them. What Salt would log and treat as no match is an error here.
package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar/internal/pattern"
)

const (
	// maxCost counts words and the characters of patterns, with nodegroups and
	// repetitions written out.
	maxCost      = 20_000
	maxDepth     = 100
	maxGrainKeys = 16
	// patternCost is what a compiled pattern costs however short it is.
	patternCost = 10
)

// Cluster is what a target looks at.
type Cluster struct {
	Name   string
	Grains Grain
}

// Matcher reports whether a cluster is targeted.
type Matcher func(Cluster) bool

// Compound is the kind of a target that names none.
const Compound = "compound"

// Parse reads an expression of a kind that a top file's "match" can name. The
// delimiter is that of a grain's path, for the kinds grain and grain_pcre. The
// cost grows with the memory that the matcher holds and the time that it takes.
func Parse(kind, expression, delimiter string, nodegroups map[string]string) (matcher Matcher, cost int, err error) {
	p := parser{nodegroups: nodegroups}
	if matcher, err = p.term(kind, expression, delimiter); err == nil {
		err = p.spend(1)
	}
	return matcher, p.cost, err
}

func (p *parser) spend(cost int) error {
	if p.cost += cost; p.cost > maxCost {
		return fmt.Errorf("it is longer than the limit of %d words and characters of patterns, with nodegroups and repetitions written out", maxCost)
	}
	return nil
}

func (p *parser) term(kind, expression, delimiter string) (Matcher, error) {
	if strings.TrimSpace(expression) == "" {
		return nil, errors.New("there is nothing to match; '*' is every cluster")
	}
	switch kind {
	case Compound:
		return p.compound(strings.Fields(expression))
	case "glob":
		return byName(p.glob(expression))
	case "pcre":
		return byName(p.regex(expression))
	case "list":
		if err := p.spend(strings.Count(expression, ",")); err != nil {
			return nil, err
		}
		return list(strings.Split(expression, ",")), nil
	case "grain":
		return grain(expression, delimiter, p.grainGlob)
	case "grain_pcre":
		return grain(expression, delimiter, p.grainRegex)
	case "ipcidr":
		return subnet(expression)
	case "nodegroup":
		return p.nodegroup(expression)
	}
	return nil, fmt.Errorf("the matcher %q is not supported; use compound, glob, pcre, list, grain, grain_pcre, ipcidr or nodegroup", kind)
}

func (p *parser) glob(glob string) (pattern.Match, error) {
	if pattern.Literal(glob) != glob {
		if err := p.spend(patternCost + len(glob)); err != nil {
			return nil, err
		}
	}
	return pattern.Glob(glob)
}

func (p *parser) regex(source string) (pattern.Match, error) {
	parsed, err := pattern.Parse(source)
	if err != nil {
		return nil, err
	}
	if err := p.spend(patternCost + len(source) + parsed.Size); err != nil {
		return nil, err
	}
	return parsed.AtStart()
}

func byName(matches pattern.Match, err error) (Matcher, error) {
	if err != nil {
		return nil, err
	}
	return func(c Cluster) bool { return matches(c.Name) }, nil
}

func list(names []string) Matcher {
	return func(c Cluster) bool { return slices.Contains(names, c.Name) }
}

func (p *parser) nodegroup(name string) (Matcher, error) {
	definition, ok := p.nodegroups[name]
	if !ok {
		return nil, fmt.Errorf("there is no nodegroup %q; define it under nodegroups in fleet.yaml", name)
	}
	if slices.Contains(p.open, name) {
		return nil, fmt.Errorf("nodegroup %q contains itself", name)
	}
	p.open = append(p.open, name)
	defer func() { p.open = p.open[:len(p.open)-1] }()

	// Salt reads a definition with no operator, prefix or "*" as a list of
	// names or, if it has the marks of one, as a regular expression.
	kind := Compound
	words := strings.Fields(definition)
	if !strings.ContainsAny(definition, "*@") && !slices.ContainsFunc(words, isOperator) {
		kind, definition = "list", strings.Join(words, ",")
		if strings.ContainsAny(definition, `()[]{}\?`) {
			kind = "pcre"
		}
	}
	matcher, err := p.term(kind, definition, ":")
	if err != nil && len(p.open) == 1 {
		return nil, fmt.Errorf("in nodegroup %q: %w", name, err)
	}
	return matcher, err
}
