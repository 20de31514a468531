package agents

import (
	"context"

	"github.com/pgpillar/pgpillar/states/hba"
)

// ReadHBA gives the rules of each of a cluster's nodes, by name. Those of a node that does not answer are Unread.
func (d *Directory) ReadHBA(ctx context.Context, cluster string) map[string]hba.Server {
	servers := map[string]hba.Server{}
	for _, node := range d.Nodes(cluster) {
		server, err := node.ReadHBA(ctx)
		if err != nil {
			server.Unread = err.Error()
		}
		servers[node.ID.Name] = server
	}
	return servers
}
