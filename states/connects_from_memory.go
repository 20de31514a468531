package states

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/pgpillar/pgpillar/states/hba"
)

// HBAState is what a plan knows of pg_hba.
type HBAState struct {
	Server hba.Server
	// Shared is the list in Patroni's DCS, if there is one.
	Shared hba.List
	// Unknown is true if Patroni did not answer.
	Unknown bool
	// Manual says why pgpillar cannot write here. It is empty only if the server's file is the shared list.
	Manual string
	// Accounts are the roles for which no decision may change.
	Accounts []string
	// Commit is the release's.
	Commit string
	// Trouble says what went wrong with a write in this run. No other is then tried.
	Trouble string
}

// Circumstances changes when a line that failed is worth another try: with the release, or with the other lines of the list.
func (s HBAState) Circumstances() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.Commit+"\n"+s.Shared.Edit(nil, s.Shared.Marked()).Text())))
}

// HBAMemory is the ledger's part for pg_hba. It holds only pgpillar's own lines, and is zero while there are none.
type HBAMemory struct {
	// Declared tells the brake a change from a repair.
	Declared []string `json:"declared,omitempty"`
	// Marked is true while pg_hba may have lines of pgpillar's.
	Marked bool `json:"marked,omitempty"`
	// Intent is a write whose outcome has not been recorded.
	Intent *HBAIntent `json:"intent,omitempty"`
	// LastAdded are the lines that another member can have taken back.
	LastAdded []hba.Line `json:"last_added,omitempty"`
	// Failed are not tried again while the circumstances are FailedUnder.
	Failed      []FailedLine `json:"failed,omitempty"`
	FailedUnder string       `json:"failed_under,omitempty"`
}

// HBAIntent announces a write, which either adds lines or removes them.
type HBAIntent struct {
	Lines   []hba.Line `json:"lines"`
	Removal bool       `json:"removal,omitempty"`
	// Events has an audit event for each line.
	Events json.RawMessage `json:"events"`
}

// InUse tells whether pg_hba must be read, even for a pillar with no connects_from.
func (m HBAMemory) InUse() bool { return m.Marked || len(m.Declared) > 0 || m.Intent != nil }

// WithFailures adds some, and forgets those of other circumstances. Without the list, it cannot tell which those are.
func (m HBAMemory) WithFailures(state HBAState, failed []FailedLine) HBAMemory {
	if now := state.Circumstances(); state.Shared != nil && now != m.FailedUnder {
		m.Failed, m.FailedUnder = nil, now
	}
	known := m.failures()
	for _, failure := range failed {
		if _, found := known[failure.Line]; !found {
			m.Failed = append(m.Failed[:len(m.Failed):len(m.Failed)], failure)
		}
	}
	if len(m.Failed) == 0 {
		m.FailedUnder = ""
	}
	return m
}

func (m HBAMemory) failures() map[hba.Line]FailedLine {
	failures := map[hba.Line]FailedLine{}
	for _, failure := range m.Failed {
		failures[failure.Line] = failure
	}
	return failures
}
