package agent

import "github.com/pgpillar/pgpillar/agent/internal/apply"

// Engine is the agent's executor without the daemon, for direct mode. It holds no connection between calls.
type Engine = apply.Engine

// NewEngine works on the server at dsn, as the named cluster. The protected roles add to the built-in ones.
func NewEngine(dsn, cluster string, protectedRoles ...string) (*Engine, error) {
	return apply.New(apply.Config{DSN: dsn, Cluster: cluster, ProtectedRoles: protectedRoles})
}
