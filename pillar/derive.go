package pillar

import "slices"

// Derive returns an entry that stands for shorthand at a position. Each origin of the shorthand
// counts as having written all of value, so whoever had a part in the shorthand answers for the result.
func Derive(key string, value *Node, at Position, origins []Origin) Entry {
	entry := Entry{Key: key, Position: at, Value: value}
	if len(origins) == 1 && origins[0].Position == at {
		entry.via = origins[0].Via
		return entry
	}
	for _, origin := range origins {
		entry.history = append(entry.history, Origin{Position: origin.Position, Value: value, Effect: Merged, Via: origin.Via})
	}
	return entry
}

// Over lays one definition of a resource over another, as a later file would, and keeps the origins of both.
// Unlike between files, lists are never joined, and the resource's password is replaced whole.
func (e Entry) Over(base Entry) Entry { return e.over(base, 0) }

func (e Entry) over(base Entry, depth int) Entry {
	history := slices.Concat(base.Origins(), e.Origins())
	below := len(base.Origins())
	switch password := depth == 1 && e.Key == "password"; {
	case e.Value.Kind == Null && !password:
		mark(history[below:], Ignored)
		e.Value, e.Position = base.Value, base.Position
	case e.Value.Kind == Map && base.Value.Kind == Map && !password:
		mark(history, Merged)
		e.Value = e.Value.over(base.Value, depth+1)
	default:
		mark(history[:below], Overridden)
	}
	e.history = history
	return e
}

func (n *Node) over(base *Node, depth int) *Node {
	merged := &Node{Kind: Map, Position: n.Position, Entries: slices.Clone(base.Entries)}
	index := make(map[string]int, len(base.Entries))
	for i, entry := range base.Entries {
		index[entry.Key] = i
	}
	for _, entry := range n.Entries {
		if i, found := index[entry.Key]; found {
			merged.Entries[i] = entry.over(base.Entries[i], depth)
		} else {
			merged.Entries = append(merged.Entries, entry)
		}
	}
	return merged
}
