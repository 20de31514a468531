package apply

import (
	"context"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Endpoints lists the cluster's members. A server on its own knows its host only if it listens on a single named address.
func (e *Engine) Endpoints(ctx context.Context) (found protocol.Endpoints, err error) {
	if e.config.Members != nil {
		return e.config.Members(ctx)
	}
	var listen string
	var port int
	err = e.withSharedSession(ctx, func(ctx context.Context, _ *cluster, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT current_setting('listen_addresses'), current_setting('port')::int").Scan(&listen, &port)
	})
	if listen = strings.TrimSpace(listen); listen != "" && !strings.ContainsAny(listen, "*,") && !net.ParseIP(listen).IsUnspecified() {
		found.Hosts = []string{listen}
	}
	found.Ports = []int{port}
	return found, err
}
