package protocol

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/wire"
)

// OpenConsumer is asked by a SIEM, over its connection for keys. The answer is the name of its own consumer.
const OpenConsumer wire.Verb[ConsumerRequest, string] = "open-consumer"

// FirstConsumer belongs to the first SIEM that was enrolled.
const FirstConsumer = "siem"

// ConsumerRequest may ask for a replay.
type ConsumerRequest struct {
	// Since, if set, moves the consumer back to the first event of that time or later. It never moves it forward.
	Since time.Time `json:"since,omitzero"`
}
