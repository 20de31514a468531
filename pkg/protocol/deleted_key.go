package protocol

import (
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// RecordDeletedKeys has a primary add them to its ledger. Any other node does nothing.
// They are no part of the orders, since an agent that met an unknown field there would refuse every lock.
const RecordDeletedKeys wire.Verb[[]DeletedKey, struct{}] = "record-deleted-keys"

// DeletedKey says that an agent's key was deleted or replaced. The cluster's
// ledger keeps it, so that a master which is restored from an older backup learns of it.
type DeletedKey struct {
	Node string `json:"node"`
	// Proof is the master's keyed hash of the enrolment that ended. A node cannot make one, and so cannot have another deleted.
	Proof string `json:"proof"`
}
