package apply

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/states"
)

const (
	// transaction_timeout came with this version, and older ones refuse a session that names it.
	transactionTimeoutVersion = 170000

	connectTimeout = 10 * time.Second
	// grace is how long the server has to answer a cancel request, to time a statement out by itself, or to free a connection slot.
	grace = 3 * time.Second
	// warned is set in a session's custom data when the server sends a warning.
	warned = "warned"

	tooManyConnections = "53300"
)

// sessions are those of one call.
type sessions struct {
	*Engine
	version int

	// ledgerConn is a session on the ledger's database, which may be closed between visits. Sessions on other
	// databases are not kept, because they would block CREATE DATABASE and DROP DATABASE.
	ledgerConn      *pgx.Conn
	ledgerConnMutex sync.Mutex
	// visits counts the sessions in use, and left is raised when one no longer is.
	visits atomic.Int32
	left   daemon.Signal
}

// pinned holds the parameters that a database's owner could otherwise set for our sessions.
func (c *sessions) pinned() map[string]string {
	parameters := map[string]string{
		"role":                                "none",
		"search_path":                         "pg_catalog, pg_temp",
		"client_encoding":                     "UTF8",
		"client_min_messages":                 "warning",
		"standard_conforming_strings":         "on",
		"quote_all_identifiers":               "off",
		"array_nulls":                         "on",
		"transform_null_equals":               "off",
		"timezone":                            "UTC",
		"bytea_output":                        "hex",
		"datestyle":                           "ISO, MDY",
		"default_transaction_read_only":       "off",
		"default_transaction_isolation":       "read committed",
		"default_tablespace":                  "",
		"default_table_access_method":         "heap",
		"local_preload_libraries":             "",
		"exit_on_error":                       "off",
		"jit":                                 "off",
		"max_parallel_workers_per_gather":     "0",
		"work_mem":                            "16MB",
		"statement_timeout":                   milliseconds(c.config.StatementTimeout),
		"lock_timeout":                        milliseconds(connectTimeout),
		"idle_session_timeout":                "0",
		"idle_in_transaction_session_timeout": milliseconds(3 * (c.config.StatementTimeout + grace)),
	}
	if c.version >= transactionTimeoutVersion {
		parameters["transaction_timeout"] = "0"
	}
	return parameters
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(max(1, d.Milliseconds()), 10) }

// connect works on a server with no free connection: it closes an idle session, or waits for one that is in use.
func (c *sessions) connect(ctx context.Context, database string) (*pgx.Conn, error) {
	for deadline := time.Now().Add(grace); ; {
		conn, err := c.connectOnce(ctx, database)
		if sqlState(err) != tooManyConnections {
			return conn, err
		}
		wait := 2 * firstPause
		if !c.closeIdleLedgerConn() && c.visits.Load() > 0 {
			wait, deadline = time.Second, time.Now().Add(grace)
		}
		if time.Now().After(deadline) || !c.left.Wait(ctx, wait) {
			return nil, err
		}
	}
}

// closeIdleLedgerConn tells whether that freed a connection.
func (c *sessions) closeIdleLedgerConn() (closed bool) {
	if !c.ledgerConnMutex.TryLock() {
		return false
	}
	defer c.ledgerConnMutex.Unlock()
	closed = c.ledgerConn != nil
	closeConn(c.ledgerConn)
	c.ledgerConn = nil
	return closed
}

func (c *sessions) connectOnce(ctx context.Context, database string) (*pgx.Conn, error) {
	config := c.template.Copy()
	config.Database = database
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams = c.pinned()
	for name, value := range c.template.RuntimeParams {
		if _, pinned := config.RuntimeParams[strings.ToLower(name)]; !pinned {
			config.RuntimeParams[name] = value
		}
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "pgpillar")
	// Sessions are short, so preparing a statement would only add a round trip.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.OnNotice = func(conn *pgconn.PgConn, _ *pgconn.Notice) { conn.CustomData()[warned] = true }
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: grace}
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if sqlState(err) == "42704" && strings.Contains(err.Error(), "idle_session_timeout") {
		return nil, errors.New("the server is older than PostgreSQL 14, which pgpillar needs")
	}
	// Such a database can hold any bytes, and refuses to send those that are not in the client's encoding.
	if err == nil && conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		if _, err = conn.Exec(ctx, "SET client_encoding = SQL_ASCII"); err != nil {
			closeConn(conn)
			return nil, err
		}
	}
	return conn, err
}

func closeConn(conn *pgx.Conn) {
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed either way.
}

func (c *sessions) close() { closeConn(c.ledgerConn) }

// visit may be called concurrently for different databases.
func (c *sessions) visit(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	if database != states.LedgerDatabase {
		return c.visitOnce(ctx, database, use)
	}
	c.ledgerConnMutex.Lock()
	defer c.ledgerConnMutex.Unlock()
	if !isIdle(c.ledgerConn) {
		closeConn(c.ledgerConn)
		var err error
		if c.ledgerConn, err = c.connect(ctx, database); err != nil {
			return err
		}
	}
	defer c.beginVisit()()
	return use(c.ledgerConn)
}

func isIdle(conn *pgx.Conn) bool {
	return conn != nil && !conn.IsClosed() && conn.PgConn().TxStatus() == 'I'
}

func (c *sessions) visitOnce(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	conn, err := c.connect(ctx, database)
	if err != nil {
		return err
	}
	defer c.beginVisit()()
	defer closeConn(conn)
	return use(conn)
}

func (c *sessions) beginVisit() (end func()) {
	c.visits.Add(1)
	return func() {
		c.visits.Add(-1)
		c.left.Raise()
	}
}
