package pillar

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Explain returns what each file said about key, which is written a:b:c with
// numbers for the items of lists. The order is that of Entry.Origins. Values are
// masked and so fit to print.
func (r *Rendered) Explain(key string) ([]Origin, error) {
	entry, secrets := Entry{Value: r.Root}, r.Root.secrets()
	var path []string
	for rest := strings.Split(key, ":"); len(rest) > 0; {
		// Masking covers what is inside a password too.
		child, used := entry.child(rest)
		if used == 0 || secrets[entry.Value] {
			if path == nil {
				return nil, fmt.Errorf("the pillar has no key %q", rest[0])
			}
			return nil, fmt.Errorf("%q, last set at %s, has no key %q", strings.Join(path, ":"), entry.Position, rest[0])
		}
		entry, path, rest = child, append(path, child.Key), rest[used:]
	}
	origins := slices.Clone(entry.Origins())
	for i := range origins {
		origins[i].Value = secrets.apply(origins[i].Value)
	}
	return origins, nil
}

// child finds the entry that the first of parts name, and says how many it took:
// a key may hold colons itself.
func (e Entry) child(parts []string) (Entry, int) {
	n := e.Value
	if i, err := strconv.Atoi(parts[0]); err == nil && i >= 0 && i < len(n.Items) {
		return e.item(parts[0], n.Items[i]), 1
	}
	for used := 1; used <= len(parts); used++ {
		key := strings.Join(parts[:used], ":")
		if i := slices.IndexFunc(n.Entries, func(e Entry) bool { return e.Key == key }); i >= 0 {
			return n.Entries[i], used
		}
	}
	return Entry{}, 0
}

// item makes an entry of an item of a list, with the same contributing files as the list that it came from.
func (e Entry) item(key string, item *Node) Entry {
	var via []string
	for _, origin := range e.Origins() {
		if origin.Effect != Overridden && slices.Contains(origin.Value.Items, item) {
			via = append(append(via, origin.Position.File), origin.Via...)
		}
	}
	slices.Sort(via)
	return Entry{Key: key, Position: item.Position, Value: item, via: except(slices.Compact(via), item.Position.File)}
}
