package access

import (
	"bytes"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

const (
	factSize = len(fact{})
	// A page takes another entry until it has pageSize bytes, and an entry has at most
	// as many in facts. That keeps a page well within what the store takes as one value.
	pageSize = 128 << 10
)

// History says with which release each fact of a cluster's pillar came. It holds only
// those still declared, so it grows with the pillar and not with time.
type History []Page

// Page is stored as one value. An entry never moves to another, so a crash between two writes loses nothing.
type Page []Entry

// Entry is a release, and the facts that it was the first to declare.
type Entry struct {
	Commit    string    `json:"commit"`
	Authors   []string  `json:"authors,omitempty"`
	Approvers []string  `json:"approvers,omitempty"`
	Time      time.Time `json:"time"`
	// Adopted is true if the server already had the facts before this release.
	Adopted bool   `json:"adopted,omitempty"`
	Facts   []byte `json:"facts"`
}

func (p Page) size() (size int) {
	for _, entry := range p {
		size += 128 + len(entry.Facts) + 32*(len(entry.Authors)+len(entry.Approvers))
	}
	return size
}

func (h History) index() map[fact]*Entry {
	entries := map[fact]*Entry{}
	for _, page := range h {
		for i := range page {
			for f := range slices.Chunk(page[i].Facts, factSize) {
				entries[fact(f)] = &page[i]
			}
		}
	}
	return entries
}

// Note gives the history after a release, whose plan tells what was so already. It leaves h alone.
func (h History) Note(release Entry, desired states.Desired, plan states.Plan) History {
	known, declared := h.index(), map[fact]bool{}
	fresh := map[bool][][]byte{}
	for _, c := range declaredFacts(desired, plan) {
		if known[c.fact] == nil && !declared[c.fact] {
			adopted := c.already && known[c.amends] == nil
			fresh[adopted] = append(fresh[adopted], c.fact[:])
		}
		declared[c.fact] = true
	}
	next := make(History, len(h))
	for i, page := range h {
		next[i] = page.keep(declared)
	}
	for _, release.Adopted = range []bool{true, false} {
		slices.SortFunc(fresh[release.Adopted], bytes.Compare)
		for facts := range slices.Chunk(fresh[release.Adopted], pageSize/factSize) {
			release.Facts = slices.Concat(facts...)
			i := slices.IndexFunc(next, func(page Page) bool { return page.size() < pageSize })
			if i < 0 {
				i, next = len(next), append(next, nil)
			}
			next[i] = append(next[i], release)
		}
	}
	return next
}

func (p Page) keep(declared map[fact]bool) (kept Page) {
	for _, entry := range p {
		var facts []byte
		for f := range slices.Chunk(entry.Facts, factSize) {
			if declared[fact(f)] {
				facts = append(facts, f...)
			}
		}
		if entry.Facts = facts; facts != nil {
			kept = append(kept, entry)
		}
	}
	return kept
}

// origin is safe on nil, which is a fact with no record.
func (e *Entry) origin() *protocol.Origin {
	if e == nil {
		return &protocol.Origin{Status: protocol.Declared}
	}
	origin := &protocol.Origin{Status: protocol.Released, Commit: e.Commit, Authors: e.Authors, Approvers: e.Approvers, Time: e.Time}
	if e.Adopted {
		origin.Status = protocol.Adopted
	}
	return origin
}
