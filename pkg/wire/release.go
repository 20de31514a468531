// Package wire is the protocol between the master, its agents and operators:
// the messages, the subjects that carry them, and the signed, sealed bundle.
package wire

import (
	"cmp"
	"fmt"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

// Generation orders a cluster's releases. A new master starts a new epoch.
// Direct mode has the zero generation, and leaves the ledger's alone.
type Generation struct {
	Epoch   int64 `json:"epoch"`
	Counter int64 `json:"counter"`
}

// Compare is negative if g is older than other, and zero if they are the same.
func (g Generation) Compare(other Generation) int {
	return cmp.Or(cmp.Compare(g.Epoch, other.Epoch), cmp.Compare(g.Counter, other.Counter))
}

// String is EPOCH.COUNTER, or empty for the zero generation.
func (g Generation) String() string {
	if g == (Generation{}) {
		return ""
	}
	return fmt.Sprintf("%d.%d", g.Epoch, g.Counter)
}

// Release is everything that one cluster is told. It holds verifiers, so it
// leaves a process only inside a bundle.
type Release struct {
	Cluster    string     `json:"cluster"`
	Generation Generation `json:"generation"`
	Commit     string     `json:"commit,omitempty"`

	// Author, Actor and Trigger go into the audit events.
	Author  string        `json:"author,omitempty"`
	Actor   string        `json:"actor"`
	Trigger audit.Trigger `json:"trigger"`

	Mode    states.Mode    `json:"mode"`
	Desired states.Desired `json:"desired"`

	// Destroy names the only objects that this release may drop.
	Destroy []states.Object `json:"destroy,omitempty"`
	// BrakeLimit is how many roles and grants it may retire, disable or remove.
	BrakeLimit int `json:"brake_limit"`
	// BrakeOverride is an operator's reason for lifting the brake, or empty.
	BrakeOverride string `json:"brake_override,omitempty"`

	// Orders travel in a bundle of their own, which needs no commit and no secret.
	Orders states.Orders `json:"orders,omitzero"`
	// Concerning is the user for whom the orders are sent, and of whom the answer is.
	Concerning string `json:"concerning,omitempty"`
}
