package wire

import "github.com/nats-io/nats.go"

// NATS is the connection underneath, for a SIEM, which speaks JetStream and makes no request of the master.
func (c *Conn) NATS() *nats.Conn { return c.nats }
