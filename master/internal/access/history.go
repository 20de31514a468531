package access

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/bundle"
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

// Entry is a released commit, and the facts that it was the first to declare.
type Entry struct {
	Commit    string            `json:"commit"`
	Subject   string            `json:"subject,omitempty"`
	Ticket    string            `json:"ticket,omitempty"`
	Reasons   map[string]string `json:"reasons,omitempty"`
	Authors   []string          `json:"authors,omitempty"`
	Approvers []string          `json:"approvers,omitempty"`
	Time      time.Time         `json:"time"`
	// Adopted is true if the server already had the facts before this release.
	Adopted bool   `json:"adopted,omitempty"`
	Facts   []byte `json:"facts"`
}

func (p Page) size() (size int) {
	for _, entry := range p {
		size += 128 + len(entry.Facts) + len(entry.Subject) + len(entry.Ticket) + 32*(len(entry.Authors)+len(entry.Approvers))
		for _, reason := range entry.Reasons {
			size += 32 + len(reason)
		}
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
func (h History) Note(creditOf func(states.Address) *bundle.Credit, now time.Time, desired states.Desired, plan states.Plan) History {
	type source struct {
		credit  *bundle.Credit
		adopted bool
	}
	known, declared, fresh := h.index(), map[fact]bool{}, map[source][][]byte{}
	facts, renamed := declaredFacts(desired, plan), map[fact]fact{}
	for _, c := range facts {
		if known[c.fact] == nil && known[c.was] != nil {
			renamed[c.was], known[c.fact] = c.fact, known[c.was]
		}
	}
	for _, c := range facts {
		if known[c.fact] == nil && !declared[c.fact] {
			from := source{creditOf(c.by), c.already && known[c.amends] == nil}
			fresh[from] = append(fresh[from], c.fact[:])
		}
		declared[c.fact] = true
	}
	var entries []Entry
	for from, all := range fresh {
		slices.SortFunc(all, bytes.Compare)
		for facts := range slices.Chunk(all, pageSize/factSize) {
			entry := entryOf(from.credit)
			entry.Time, entry.Adopted, entry.Facts = now, from.adopted, slices.Concat(facts...)
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return bytes.Compare(a.Facts, b.Facts) })
	next := make(History, len(h))
	for i, page := range h {
		next[i] = page.keep(declared, renamed)
	}
	for _, entry := range entries {
		i := slices.IndexFunc(next, func(page Page) bool { return page.size() < pageSize })
		if i < 0 {
			i, next = len(next), append(next, nil)
		}
		next[i] = append(next[i], entry)
	}
	return next
}

// entryOf names git's author only where no approval was needed, since no other was established there.
func entryOf(c *bundle.Credit) Entry {
	entry := Entry{Commit: c.Commit.Commit, Subject: c.Commit.Subject, Ticket: c.Commit.Ticket, Authors: c.Commit.Authors, Approvers: c.Approvers, Reasons: c.Reasons}
	if c.Approvers == nil && c.Commit.Author != "" {
		entry.Authors = []string{c.Commit.Author}
	}
	return entry
}

// keep drops the facts that are no longer declared. A renamed one stays with its entry.
func (p Page) keep(declared map[fact]bool, renamed map[fact]fact) (kept Page) {
	for _, entry := range p {
		var facts []byte
		for f := range slices.Chunk(entry.Facts, factSize) {
			if now := cmp.Or(renamed[fact(f)], fact(f)); declared[now] {
				facts = append(facts, now[:]...)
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
	origin.Subject, origin.Ticket, origin.Reasons = e.Subject, e.Ticket, e.Reasons
	if e.Adopted {
		origin.Status = protocol.Adopted
	}
	return origin
}
