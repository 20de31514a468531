package wire

import "time"

// OpenConsumer is asked by a SIEM, over its connection for keys. The answer is the name of its own consumer.
const OpenConsumer Verb[ConsumerRequest, string] = "open-consumer"

// FirstConsumer belongs to the first SIEM that was enrolled.
const FirstConsumer = "siem"

// ConsumerRequest may ask for a replay.
type ConsumerRequest struct {
	// Since, if set, moves the consumer back to the first event of that time or later. It never moves it forward.
	Since time.Time `json:"since,omitzero"`
}

// ConsumerInbox is the prefix of the reply subjects that only the reader of a consumer may subscribe to.
func ConsumerInbox(consumer string) string { return "_INBOX_" + consumer }
