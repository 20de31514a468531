package wire

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

// What an agent asks of the master.
const (
	// Pull reports on the node. The master then sends it whatever it lacks.
	Pull Verb[NodeReport, struct{}] = "pull"
	// Publish is answered once the events are stored.
	Publish Verb[[]audit.Event, struct{}] = "publish"
)

// What the master asks of an agent.
const (
	Probe      Verb[struct{}, NodeReport]             = "probe"
	Salts      Verb[struct{}, map[string]secret.Salt] = "salts"
	Describe   Verb[struct{}, states.Description]     = "describe"
	PlanBundle Verb[Sealed, states.Plan]              = "plan"
	// ApplyBundle makes the node keep the bundle, and a primary apply it. A replica answers nil.
	ApplyBundle Verb[Sealed, *states.Result] = "apply"
)

// NodeReport is what an agent says of itself. It feeds `status` and decides
// where bundles go, and never what is in them.
type NodeReport struct {
	Primary bool `json:"primary"`
	// ServerVersion is PostgreSQL's server_version_num.
	ServerVersion int `json:"server_version,omitempty"`
	// ServerError says why PostgreSQL could not be reached.
	ServerError string `json:"server_error,omitempty"`

	// Held is the generation of the node's bundle, and Applied that of the ledger.
	Held    Generation `json:"held,omitzero"`
	Applied Generation `json:"applied,omitzero"`
	// Refused says why the node turned down the last bundle that it was sent.
	Refused string `json:"refused,omitempty"`
	LastRun Run    `json:"last_run,omitzero"`
}

// Run is the outcome of one apply or drift check.
type Run struct {
	Time       time.Time  `json:"time"`
	Generation Generation `json:"generation"`
	// Pending counts the statements that were still called for at its end.
	Pending  int      `json:"pending"`
	Problems []string `json:"problems,omitempty"`
}
