package pillar

import (
	"slices"
	"strings"
)

// Masked returns the root of a pillar fit to print: passwords in plain text under
// pgpillar:, the anchors that they are aliases of, and SCRAM verifiers anywhere
// have become Hidden with no Secret. The copy has no history.
func (n *Node) Masked() *Node { return n.secrets().apply(n) }

// mask is a set of nodes that must not be printed.
type mask map[*Node]bool

// secrets returns what to mask in a root and in its history.
func (n *Node) secrets() mask {
	m := mask{}
	m.gather(n, nil, map[visit]bool{})
	return m
}

// visit keeps gather from walking a node again for each history that holds it.
type visit struct {
	node            *Node
	state, password bool
}

func (m mask) gather(n *Node, path []string, seen map[visit]bool) {
	if n == nil {
		return
	}
	here := visit{n, isState(path), isState(path) && isPasswordKey(path[len(path)-1])}
	if seen[here] {
		return
	}
	seen[here] = true
	if here.password && n.isLiteralPassword() || strings.Contains(n.Text, "SCRAM-SHA-256$") {
		m[n] = true
	}
	for _, item := range n.Items {
		m.gather(item, path, seen)
	}
	for _, entry := range n.Entries {
		inner := slices.Concat(path, []string{entry.Key})
		m.gather(entry.Value, inner, seen)
		for _, origin := range entry.history {
			m.gather(origin.Value, inner, seen)
		}
	}
}

func (n *Node) isLiteralPassword() bool {
	if n.Kind == Map {
		// A password in braces reads as a key with no value.
		return slices.ContainsFunc(n.Entries, func(e Entry) bool { return e.Value.Kind == Null })
	}
	return n.Kind != Null && (n.Kind != Bool || n.Bool)
}

func (m mask) apply(n *Node) *Node {
	if m[n] {
		return &Node{Kind: Hidden, Position: n.Position}
	}
	if n == nil || n.Kind != Map && n.Kind != List {
		return n
	}
	masked := &Node{Kind: n.Kind, Position: n.Position}
	for _, item := range n.Items {
		masked.Items = append(masked.Items, m.apply(item))
	}
	for _, entry := range n.Entries {
		entry.Value, entry.history, entry.via = m.apply(entry.Value), nil, nil
		masked.Entries = append(masked.Entries, entry)
	}
	return masked
}
