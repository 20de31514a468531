package form

import (
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pillar"
)

// probe records how readers treat one node of a made-up tree. Only Describe makes one.
type probe struct {
	node *pillar.Node

	// scalars has an element for each time that the node was read as a scalar.
	scalars []scalarForm
	// words are those that a reader compared the node with.
	words []string
	// keys and required belong to a map with fixed keys.
	keys, required []string
	// The node was read as a list, as a map by name, as a map with fixed keys, or searched for a key.
	listed, named, fixed, searched bool
	faulty                         bool
}

// observe calls record if v is the node that is being described.
func (v Value) observe(record func(*probe)) {
	if p := v.report.probe; p != nil && p.node == v.Node {
		record(p)
	}
}

func (v Value) observeFields(fields Fields) {
	v.observe(func(p *probe) { p.fixed, p.keys = true, slices.AppendSeq(p.keys, maps.Keys(fields)) })
}

// ignored tells that no reader objected to the node, and none used this package to read it.
func (p *probe) ignored() bool {
	return !p.faulty && !p.listed && !p.named && !p.fixed && len(p.scalars) == 0
}

// takesEmpty tells whether the node may be null, [] or {}.
func (p *probe) takesEmpty() bool { return p.listed || p.named || p.fixed || !p.faulty }
