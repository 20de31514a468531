package master

import (
	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// CanConnect says what one server would do with a connection. The logins come from the ReadLogins method of *agent.Engine.
func CanConnect(logins protocol.Logins, request protocol.CanConnectRequest) []protocol.Attempt {
	attempts := access.CanConnect(logins, request)
	for i := range attempts {
		attempts[i].Cluster = request.Target
	}
	return attempts
}
