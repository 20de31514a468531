package pgbouncer

import (
	"context"
	"slices"
	"strconv"
)

// Connection is one from PgBouncer to a server. Port is PgBouncer's own, as PostgreSQL shows it: -1 on a Unix socket.
// A process ID would not do, because on a socket PgBouncer shows that of the postmaster.
type Connection struct {
	User string
	Port int
}

// SpareConnections lists those that no client uses now. With an error there may be more.
func (n *Node) SpareConnections(ctx context.Context) ([]Connection, error) {
	found := make([][]Connection, len(n.consoles))
	err := n.each(ctx, func(i int, s *session) error {
		rows, err := s.run(ctx, "SHOW SERVERS")
		found[i] = parseSpare(rows)
		return err
	})
	return slices.Concat(found...), err
}

func parseSpare(rows []row) (spare []Connection) {
	for _, r := range rows {
		port, err := strconv.Atoi(r["local_port"])
		switch {
		case !slices.Contains([]string{"idle", "used", "tested"}, r["state"]):
		case r["addr"] == "unix":
			spare = append(spare, Connection{r["user"], -1})
		case err == nil && port > 0:
			spare = append(spare, Connection{r["user"], port})
		}
	}
	return spare
}
