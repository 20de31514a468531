package apply

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Server is what a probe finds.
type Server struct {
	// Primary is true where the engine may write. NotPrimary says why it may not, on a server that is not in recovery.
	Primary    bool
	NotPrimary string
	// RevokeOnly is true where it may only carry out locks and expiry.
	RevokeOnly bool
	// Version is server_version_num, such as 150004.
	Version int
	// System is the identifier that initdb gave the cluster. Timeline is 0 in recovery.
	System   string
	Timeline int
	// Position is how far WAL has been written or, in recovery, replayed.
	Position uint64

	// The rest is the ledger's, unless that is another cluster's.
	Generation  bundle.Generation
	Commit      string
	Orders      states.Orders
	Backlog     int
	LastEvent   audit.Link
	DeletedKeys []protocol.DeletedKey
}

// Probe is cheap, and writes nothing.
func (e *Engine) Probe(ctx context.Context) (server Server, err error) {
	err = e.withSharedSession(ctx, func(ctx context.Context, c *cluster, conn *pgx.Conn) (err error) {
		server = Server{Primary: !c.standby, Version: c.version, System: c.system, Timeline: c.timeline, Position: c.position}
		if head := c.head; c.cloneOf() == "" {
			server.Generation, server.Commit, server.Orders, server.Backlog, server.LastEvent = head.Generation, head.Commit, head.Orders, head.Backlog, head.LastEvent
			if head.Current() {
				server.DeletedKeys, err = ledger.ReadDeletedKeys(ctx, conn)
			}
		}
		return err
	})
	if server.Primary {
		if err := e.config.Leads(ctx); err != nil {
			server.Primary, server.NotPrimary, server.RevokeOnly = false, err.Error(), errors.As(err, new(LeaderUnknownError))
		}
	}
	return server, err
}

// OrdersVersion returns SessionStatus.OrdersVersion, and is cheaper than Probe. It needs a ledger.
func (e *Engine) OrdersVersion(ctx context.Context) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = e.newCluster().useSharedSession(ctx, func(conn *pgx.Conn) (err error) {
		version, err = ledger.ReadOrdersVersion(ctx, conn)
		return err
	})
	return version, err
}

// Standbys counts those that are connected, and those of them that have stored the WAL up to a position.
func (e *Engine) Standbys(ctx context.Context, position uint64) (connected, current int, err error) {
	err = e.withSharedSession(ctx, func(ctx context.Context, _ *cluster, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT count(*), count(*) FILTER (WHERE flush_lsn - '0/0' >= $1) FROM pg_stat_replication r
			JOIN pg_stat_activity a USING (pid) WHERE a.datid IS NULL AND r.state <> 'backup'`, int64(position)).Scan(&connected, &current)
	})
	return connected, current, err
}

// PasswordTimes says when pgpillar last set each role's password.
func (e *Engine) PasswordTimes(ctx context.Context) (map[string]time.Time, error) {
	c, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	if !c.head.Usable() {
		return nil, nil
	}
	return ledger.ReadPasswordTimes(ctx, c.ledgerConn)
}

// mayWrite is asked again before each transaction, because a primary that has been replaced still takes writes.
func (c *cluster) mayWrite(ctx context.Context) error {
	if c.standby {
		return ErrNotPrimary
	}
	if err := c.config.Leads(ctx); err != nil && (!c.onlyRevokes || !errors.As(err, new(LeaderUnknownError))) {
		return notLeaderError{err}
	}
	return nil
}

// notLeaderError is ErrNotPrimary with a cause of its own.
type notLeaderError struct{ error }

func (notLeaderError) Is(target error) bool { return target == ErrNotPrimary }

// chain names the chain of events of one start of the server. History can fork only at a promotion, or when a copy starts.
func (c *cluster) chain() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", c.system, c.timeline, c.started))
	return "ledger-" + base32.StdEncoding.EncodeToString(sum[:10])
}
