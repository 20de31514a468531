package trail

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

type chainKey struct{ source, name string }

// chain is what has been seen of one chain, in eight bytes an event.
type chain struct {
	chainKey
	seed maphash.Seed
	runs []*run
	last uint64
}

// writer is a ledger, a node or the master, over all its chains.
type writer struct{ source, kind, node string }

func writerOf(source, chain, node string) writer {
	if kind, _, _ := strings.Cut(chain, "-"); kind != "node" {
		return writer{source: source, kind: kind}
	}
	return writer{source, "node", node}
}

// sighting is a writer's latest event so far. It is zero before the first.
type sighting struct {
	number uint64
	// restores counts the master's restores before it.
	restores int
}

// run is events that came in order, each naming the one before.
type run struct {
	first    audit.Link
	position uint64
	hashes   []uint64
	// before is the writer's event before this run, and restored says that the master was restored in between.
	before   uint64
	restored bool
	// direct says that a direct apply made the first event.
	direct bool
}

func (r *run) end() uint64 { return r.first.Number + uint64(len(r.hashes)) - 1 }

// holds tells whether the chain has the event of this number, and whether that has this hash. It is safe on nil.
func (c *chain) holds(number uint64, hash string) (found, same bool) {
	if c == nil {
		return false, false
	}
	for _, r := range slices.Backward(c.runs) {
		if r.first.Number <= number && number <= r.end() {
			if found = true; r.hashes[number-r.first.Number] == maphash.String(c.seed, hash) {
				return true, true
			}
		}
	}
	return found, false
}

// below is the highest number under limit that the chain has, or 0.
func (c *chain) below(limit uint64) (highest uint64) {
	if c == nil {
		return 0
	}
	for _, r := range c.runs {
		if r.first.Number < limit {
			highest = max(highest, min(r.end(), limit-1))
		}
	}
	return highest
}

func (c *chain) finding(kind protocol.TrailFault, position uint64) protocol.TrailFinding {
	return protocol.TrailFinding{Kind: kind, Position: position, Source: c.source, Chain: c.name}
}

func (v *verifier) link(position uint64, event audit.Event) {
	key := chainKey{event.Source, event.Chain}
	c := v.chains[key]
	if c == nil {
		c = &chain{chainKey: key, seed: maphash.MakeSeed()}
		v.chains[key], v.order = c, append(v.order, c)
	}
	switch found, same := c.holds(event.Number, event.Hash); {
	case same:
		v.Events-- // Delivered twice.
		v.Sources[event.Source]--
		return
	case found:
		v.find(c.finding(protocol.TrailAltered, position), "two different events have the number %d", event.Number)
	case event.Number < c.last && event.Number != c.runs[len(c.runs)-1].end()+1:
		v.find(c.finding(protocol.TrailReordered, position), "event %d comes after event %d", event.Number, c.last)
	}
	_, follows := c.holds(event.Number-1, event.Previous)
	by := writerOf(event.Source, event.Chain, event.Data.Node)
	if seen := v.writers[by]; !follows || c.runs[len(c.runs)-1].end()+1 != event.Number {
		c.runs = append(c.runs, &run{
			first: event.Link, position: position, direct: event.Data.Trigger == audit.ByDirect, before: seen.number, restored: seen.restores < v.restores,
		})
	}
	latest := c.runs[len(c.runs)-1]
	latest.hashes = append(latest.hashes, maphash.String(c.seed, event.Hash))
	c.last, v.writers[by] = max(c.last, event.Number), sighting{event.Number, v.restores}
}

// conclude joins each run to the event that it says it follows.
func (v *verifier) conclude() {
	v.Chains = len(v.order)
	for _, c := range v.order {
		for _, r := range c.runs {
			if r.first.Number > 1 {
				v.join(c, r)
			}
		}
	}
	if v.Unchained > 0 {
		v.NotChecked = append(v.NotChecked, fmt.Sprintf("the order and completeness of the events that carry no number (%d)", v.Unchained))
	}
}

func (v *verifier) join(c *chain, r *run) {
	parent, number := v.chains[chainKey{c.source, cmp.Or(r.first.From, c.name)}], r.first.Number-1
	found, same := parent.holds(number, r.first.Previous)
	known := parent.below(number)
	if r.before < number {
		known = max(known, r.before)
	}
	switch gap := span("event", known+1, number); {
	case same && parent != c && parent.last > number:
		v.find(parent.finding(protocol.TrailLostTail, r.position), "a failover or a restore lost the changes of %s, which the trail still holds; chain %s goes on from event %d",
			span("event", number+1, parent.last), c.name, number)
	case same:
	case found:
		v.find(c.finding(protocol.TrailAltered, r.position), "event %d is not the one that event %d follows", number, number+1)
	case c.source == audit.MasterSource && v.copied.isByCluster():
		v.copied.skipsMaster = true
	case r.restored:
		v.find(c.finding(protocol.TrailNotRestored, r.position), "%s came after the backup from which the master was restored", gap)
	case r.before == 0 && known == 0 && (v.headless || r.direct):
		v.find(c.finding(protocol.TrailExpired, r.position), "the chain is kept from event %d on", number+1)
	default:
		v.find(c.finding(protocol.TrailMissing, r.position), "%s %s missing", gap, isOrAre(known+1, number))
	}
}

// checkEnds finds what no later event could show: that the last ones are gone.
func (v *verifier) checkEnds(ends map[string]audit.Link) {
	for _, cluster := range slices.Sorted(maps.Keys(ends)) {
		end, source := ends[cluster], audit.ClusterSource(cluster)
		c := v.chains[chainKey{source, end.Chain}]
		seen := v.writers[writerOf(source, end.Chain, "")]
		finding := protocol.TrailFinding{Kind: protocol.TrailMissing, Source: source, Chain: end.Chain}
		switch found, same := c.holds(end.Number, end.Hash); {
		case same, seen.number == 0 && v.headless:
			continue
		case found:
			finding.Kind = protocol.TrailAltered
		case seen.restores < v.restores:
			finding.Kind = protocol.TrailNotRestored
		}
		v.find(finding, "the cluster's ledger has handed over event %d, which the trail does not hold", end.Number)
	}
}

// span is "event 9" or "events 9 to 12".
func span(noun string, first, last uint64) string {
	if first == last {
		return fmt.Sprintf("%s %d", noun, first)
	}
	return fmt.Sprintf("%ss %d to %d", noun, first, last)
}

func isOrAre(first, last uint64) string {
	if first == last {
		return "is"
	}
	return "are"
}
