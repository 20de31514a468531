package protocol

import (
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// RejectHBALines tells the leader of lines that it has just added, and that another member cannot load.
const RejectHBALines wire.Verb[[]states.FailedLine, struct{}] = "reject-hba-lines"

// HBAReport compares a member's own pg_hba with the connects_from of the release that it holds. The leader's is empty,
// because its last run has the problems.
type HBAReport struct {
	Problems []string `json:"problems,omitempty"`
	// Behind is true if the problems should end by themselves, once Patroni has written the file.
	Behind bool `json:"behind,omitempty"`
	// Shared is true if the file is the list in Patroni's DCS.
	Shared bool `json:"shared,omitempty"`
	// Marked is true if the file has lines of pgpillar's. Broken are those that keep the server from loading it.
	Marked bool                `json:"marked,omitempty"`
	Broken []states.FailedLine `json:"broken,omitempty"`
}
