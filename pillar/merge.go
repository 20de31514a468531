package pillar

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// stateKey is the key of the pillar that holds the desired state.
const stateKey = "pgpillar"

func isState(path []string) bool { return len(path) > 0 && path[0] == stateKey }

// merger lays files over one another. It builds new nodes where several files
// meet and shares the rest.
type merger struct {
	appendLists bool
	// work counts what was copied or compared, for maxWork.
	work     int
	warnings []*Error
}

// maps merges maps that stand at path. Taking them all at once copies each key
// once, however many files there are.
func (m *merger) maps(layers []*Node, path []string) *Node {
	if layers = slices.Compact(layers); len(layers) == 1 || m.work > maxWork {
		return layers[0]
	}
	widest := len(slices.MaxFunc(layers, func(a, b *Node) int { return len(a.Entries) - len(b.Entries) }).Entries)
	merged := &Node{Kind: Map, Position: layers[len(layers)-1].Position, Entries: make([]Entry, 0, widest)}
	index := make(map[string]int, widest)
	duplicates := map[int][]Entry{}
	for _, layer := range layers {
		if m.work += len(layer.Entries); m.work > maxWork {
			return merged
		}
		for _, entry := range layer.Entries {
			if i, found := index[entry.Key]; found {
				duplicates[i] = append(duplicates[i], entry)
			} else {
				index[entry.Key] = len(merged.Entries)
				merged.Entries = append(merged.Entries, entry)
			}
		}
	}
	for i, first := range merged.Entries {
		if later := duplicates[i]; later != nil {
			merged.Entries[i] = m.entries(first, later, append(path, first.Key))
		}
	}
	return merged
}

// entries merges what several files say about the key at path.
func (m *merger) entries(result Entry, later []Entry, path []string) Entry {
	history := slices.Clone(result.Origins())
	// run holds the values that add up to the result: maps, lists to append, or one value.
	run := []*Node{result.Value}
	// live is where the origins of run start in history.
	live := 0
	for _, entry := range later {
		last, start := run[len(run)-1], len(history)
		history = append(history, entry.Origins()...)
		switch kind := entry.Value.Kind; {
		case entry.Value == last:
		case kind == Null && last.Kind != Null && !nullErases(path):
			mark(history[start:], Ignored)
			continue
		case kind == last.Kind && (kind == Map || kind == List && m.appendLists):
			run = append(run, entry.Value)
		default:
			m.warnOfLoss(run, result.Position, entry, path)
			mark(history[live:start], Overridden)
			run, live = append(run[:0], entry.Value), start
		}
		result.Position = entry.Position
	}
	m.work += len(history)
	if result.Value = run[0]; len(run) > 1 {
		mark(history[live:], Merged)
		if run[0].Kind == Map {
			result.Value = m.maps(run, path)
		} else {
			result.Value = m.lists(run)
		}
	}
	result.history = slices.CompactFunc(history, func(a, b Origin) bool {
		return a.Position == b.Position && a.Value == b.Value && a.Effect == b.Effect && sameVia(a.Via, b.Via)
	})
	return result
}

// mark gives an effect to the origins that still count.
func mark(origins []Origin, effect Effect) {
	for i, origin := range origins {
		if origin.Effect == InForce || origin.Effect == Merged {
			origins[i].Effect = effect
		}
	}
}

// nullErases is false in the desired state, where a bare name is an empty
// definition. A role's null password stays, so that it can be refused: it is
// what a template leaves when a variable is empty.
func nullErases(path []string) bool {
	const roleKeys = 4 // pgpillar:users:NAME:password
	return !isState(path) || len(path) == roleKeys && path[roleKeys-1] == "password"
}

// lists appends the items that earlier lists lack.
func (m *merger) lists(layers []*Node) *Node {
	merged := &Node{Kind: List, Position: layers[len(layers)-1].Position}
	firstIn := map[string]int{}
	for i, layer := range layers {
		for _, item := range layer.Items {
			key := m.identity(item)
			if first, found := firstIn[key]; !found || first == i {
				firstIn[key] = i
				merged.Items = append(merged.Items, item)
			}
		}
	}
	return merged
}

// warnOfLoss notes a list of the desired state that loses items to a later file.
// One value counts as a list of one, and a map as the list of its keys.
func (m *merger) warnOfLoss(earlier []*Node, from Position, later Entry, path []string) {
	if !isState(path) || earlier[0].Kind != List && later.Value.Kind != List {
		return
	}
	kept := map[string]bool{}
	for _, member := range m.members(later.Value) {
		kept[member] = true
	}
	lost := func(member string) bool { return !kept[member] }
	if !slices.ContainsFunc(earlier, func(n *Node) bool { return slices.ContainsFunc(m.members(n), lost) }) {
		return
	}
	advice := "repeat its items here, or set pillar_merge_lists"
	if m.appendLists {
		advice = "write both as lists to have them joined"
	}
	m.warnings = append(m.warnings, &Error{later.Position,
		fmt.Sprintf("%.200q replaces the list at %s and does not add to it; %s", strings.Join(path, ":"), from, advice)})
}

func (m *merger) members(n *Node) []string {
	var members []string
	if n.Kind == Map {
		for _, entry := range n.Entries {
			members = append(members, m.identity(&Node{Kind: String, Text: entry.Key}))
		}
		return members
	}
	for _, item := range n.list() {
		members = append(members, m.identity(item))
	}
	return members
}

// identity is the same for equal values, wherever they stand.
func (m *merger) identity(n *Node) string {
	var out strings.Builder
	m.writeIdentity(&out, n)
	return out.String()
}

func (m *merger) writeIdentity(out *strings.Builder, n *Node) {
	if m.work++; m.work > maxWork {
		return
	}
	write := func(texts ...string) {
		for _, text := range texts {
			const bytesPerStep = 64
			m.work += len(text) / bytesPerStep
			out.WriteString(strconv.Itoa(len(text)) + ":")
			out.WriteString(text)
		}
	}
	out.WriteByte('A' + byte(n.Kind))
	if write(n.canonical()); n.Kind == Hidden {
		write(n.Secret.Text.Reveal(), n.Secret.Path, n.Secret.Key)
	}
	for _, item := range n.Items {
		m.writeIdentity(out, item)
	}
	byKey := func(a, b Entry) int { return cmp.Compare(a.Key, b.Key) }
	for _, entry := range slices.SortedFunc(slices.Values(n.Entries), byKey) {
		write(entry.Key)
		m.writeIdentity(out, entry.Value)
	}
	out.WriteByte(';')
}
