package target

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/pgpillar/pgpillar/pillar/internal/pattern"
)

// Grain is a list if Items is not nil, a map if Keys is not nil, else a scalar.
type Grain struct {
	// Text is a scalar as Python prints it.
	Text  string
	Items []Grain
	Keys  map[string]Grain
}

// grainQuery is PATH:VALUE. A value may hold the delimiter too, so only the
// grains can tell where the path ends, and each possible rest is a step.
type grainQuery []grainStep

type grainStep struct {
	key, rest string
	// value matches rest. It is nil where rest is no pattern.
	value pattern.Match
}

func (p *parser) grainGlob(glob string) (pattern.Match, error) { return p.glob(strings.ToLower(glob)) }

func (p *parser) grainRegex(source string) (pattern.Match, error) { return p.regex("(?i)" + source) }

func grain(expression, delimiter string, compile func(string) (pattern.Match, error)) (Matcher, error) {
	keys := strings.Split(expression, delimiter)
	if len(keys) < 2 {
		return nil, fmt.Errorf("a grain is matched as NAME%sVALUE", delimiter)
	}
	if len(keys) > maxGrainKeys {
		return nil, fmt.Errorf("a grain's path has more than %d parts", maxGrainKeys)
	}
	query := make(grainQuery, len(keys))
	checked := false
	for i, key := range keys {
		query[i] = grainStep{key: key, rest: strings.Join(keys[i:], delimiter)}
		if i == 0 {
			continue
		}
		var err error
		query[i].value, err = compile(query[i].rest)
		// Shorter rests may be halves of a valid pattern, as in "os:(?:a|b)".
		if !checked && (key != "*" || i == len(keys)-1) {
			if err != nil {
				return nil, err
			}
			checked = true
		}
	}
	return func(c Cluster) bool { return query.descend(c.Grains) }, nil
}

// match applies the query, as a value or as a further path, to g.
func (q grainQuery) match(g Grain) bool {
	step := q[0]
	switch {
	case g.Keys != nil:
		_, isKey := g.Keys[step.rest]
		return isKey || step.rest == "*" && len(g.Keys) > 0 || q.descend(g)
	case g.Items != nil:
		if i, err := strconv.Atoi(step.key); err == nil && len(q) > 1 && i >= -len(g.Items) && i < len(g.Items) {
			if q[1:].match(g.Items[(i+len(g.Items))%len(g.Items)]) {
				return true
			}
		}
		return slices.ContainsFunc(g.Items, q.match)
	}
	return step.value != nil && step.value(strings.ToLower(g.Text))
}

// descend takes the first step as a key of the map g; "*" is any key or none.
func (q grainQuery) descend(g Grain) bool {
	if len(q) < 2 {
		return false
	}
	if q[0].key != "*" {
		child, ok := g.Keys[q[0].key]
		return ok && q[1:].match(child)
	}
	for _, child := range g.Keys {
		if q[1:].match(child) {
			return true
		}
	}
	return q[1:].match(g)
}

// subnet matches the grains ipv4 and ipv6 against a network or an address.
func subnet(expression string) (Matcher, error) {
	network, err := netip.ParsePrefix(expression)
	if address, addressErr := netip.ParseAddr(expression); addressErr == nil {
		network, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return nil, errors.New("not an IP address or a network such as 10.0.0.0/8")
	}
	holds := func(g Grain) bool {
		address, err := netip.ParseAddr(g.Text)
		return err == nil && network.Contains(address)
	}
	name := "ipv6"
	if network.Addr().Is4() {
		name = "ipv4"
	}
	return func(c Cluster) bool {
		addresses := c.Grains.Keys[name]
		return holds(addresses) || slices.ContainsFunc(addresses.Items, holds)
	}, nil
}
