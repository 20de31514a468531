package protocol

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	// Rotate asks the master to change a user's generated password.
	Rotate wire.Verb[OrderRequest, []OrderOutcome] = "rotate"
	// CountSessions asks an agent how many sessions the roles have on its node. An instant
	// that is not zero leaves out those of the role that began later. A zero instant leaves out PgBouncer's spare
	// connections. If PostgreSQL has no others, it counts PgBouncer's clients, and fails with wire.ErrUnchecked where it cannot.
	CountSessions wire.Verb[map[string]time.Time, int] = "count-sessions"
)
