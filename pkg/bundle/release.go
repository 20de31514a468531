// Package bundle is a cluster's release as a node gets it: signed by the master, and encrypted to that node.
package bundle

import (
	"cmp"
	"fmt"
	"strings"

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
	// Credits go into the events of the generation's first run.
	Credits Credits `json:"credits,omitempty"`

	Mode    states.Mode    `json:"mode"`
	Desired states.Desired `json:"desired"`

	// Destroy names the only objects that this release may drop.
	Destroy []states.Object `json:"destroy,omitempty"`
	// BrakeLimit is how many roles and grants it may retire, disable or remove.
	BrakeLimit int `json:"brake_limit"`
	// BrakeOverride is an operator's reason for lifting the brake, or empty.
	BrakeOverride string `json:"brake_override,omitempty"`
	// Adopt is an operator's consent to the plan's takeovers.
	Adopt Adoption `json:"adopt,omitzero"`
	// Recreate names what an operator's apply may create again.
	Recreate []states.Address `json:"recreate,omitempty"`
	// Passwords is in no bundle. The master keeps it in its store, and direct mode in the ledger.
	Passwords *states.PasswordHistory `json:"-"`

	// Orders travel in a bundle of their own, which needs no commit and no secret.
	Orders states.Orders `json:"orders,omitzero"`
	// Concerning is the user for whom the orders are sent, and whom the answer is about.
	Concerning string `json:"concerning,omitempty"`
}

// Adoption lets a release take from what pgpillar has never managed.
type Adoption struct {
	Reason string `json:"reason"`
	// Addresses are the roles and databases that it is for.
	Addresses []states.Address `json:"addresses,omitempty"`
	// CloneOf names the cluster whose ledger may be taken over.
	CloneOf string `json:"clone_of,omitempty"`
}

// String names all that is adopted, for the audit trail.
func (a Adoption) String() string {
	var names []string
	if a.CloneOf != "" {
		names = append(names, fmt.Sprintf("the ledger of cluster %q", a.CloneOf))
	}
	for _, address := range a.Addresses {
		names = append(names, address.String())
	}
	return strings.Join(names, ", ")
}

// Unattended leaves out what holds only while an operator waits for the result. A
// release is applied again at each drift check, when the server may be another.
func (r Release) Unattended() Release {
	if r.Recreate, r.Adopt.CloneOf = nil, ""; len(r.Adopt.Addresses) == 0 {
		r.Adopt = Adoption{}
	}
	return r
}
