package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const (
	// transaction_timeout came with this version, and older ones refuse a session that names it.
	transactionTimeoutVersion = 170000

	connectTimeout = 10 * time.Second
	// grace is how long the server has to answer a cancel request, or to time a statement out by itself.
	grace = 3 * time.Second
	// warned is set in a session's custom data when the server sends a warning.
	warned = "warned"
)

// cluster is one call's access to the server.
type cluster struct {
	*Engine
	// home is a session on the ledger's database. Sessions on other databases are
	// not kept, because they would block CREATE DATABASE and DROP DATABASE.
	home *pgx.Conn

	version                 int
	standby, readsVerifiers bool
	superuser               bool
	admin                   string
	protected               []string
	head                    ledger.Head

	system, started string
	timeline        int
	position        uint64
}

func (e *Engine) dial(ctx context.Context) (_ *cluster, err error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	c := &cluster{Engine: e}
	if c.home, err = c.connect(ctx, states.LedgerDatabase); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	var bootstrap string
	// No version was known when this session began, so it is rid of transaction_timeout only now.
	err = c.home.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, pg_is_in_recovery(), session_user, pg_get_userbyid(10),
		current_setting('is_superuser') = 'on', has_table_privilege('pg_authid', 'SELECT'),
		(SELECT system_identifier::text FROM pg_control_system()), pg_postmaster_start_time()::text,
		CASE WHEN pg_is_in_recovery() THEN 0 ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END,
		coalesce(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0', 0)::bigint,
		CASE WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', false) END`).
		Scan(&c.version, &c.standby, &c.admin, &bootstrap, &c.superuser, &c.readsVerifiers, &c.system, &c.started, &c.timeline, &c.position, nil)
	if err != nil {
		return nil, fmt.Errorf("asking the server about itself: %w", err)
	}
	c.protected = append([]string{"postgres", "replicator", "rewind_user", bootstrap, c.admin}, e.config.ProtectedRoles...)
	slices.Sort(c.protected)
	c.protected = slices.Compact(c.protected)
	c.head, err = ledger.ReadHead(ctx, c.home)
	return c, err
}

// bounded ends a wait that the server's own timeout has failed to end.
func (e *Engine) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.config.StatementTimeout+grace)
}

// pinned holds the parameters that a database's owner could otherwise set for our sessions.
func (c *cluster) pinned() map[string]string {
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

func (c *cluster) connect(ctx context.Context, database string) (*pgx.Conn, error) {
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
			hangUp(conn)
			return nil, err
		}
	}
	return conn, err
}

func hangUp(conn *pgx.Conn) {
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed either way.
}

func (c *cluster) close() { hangUp(c.home) }

// visit may be called concurrently for different databases.
func (c *cluster) visit(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	if database != states.LedgerDatabase {
		return c.visitOnce(ctx, database, use)
	}
	if c.home.IsClosed() || c.home.PgConn().TxStatus() != 'I' {
		fresh, err := c.connect(ctx, database)
		if err != nil {
			return err
		}
		hangUp(c.home)
		c.home = fresh
	}
	return use(c.home)
}

func (c *cluster) visitOnce(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	conn, err := c.connect(ctx, database)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	return use(conn)
}

func (c *cluster) inspect(ctx context.Context, desired *states.Desired, memory states.Memory) (*states.Snapshot, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	return states.Inspect(ctx, c.visitToRead, desired, memory, c.protected)
}

func (c *cluster) visitToRead(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	err := c.visit(ctx, database, use)
	if attemptsFor(sqlState(err)) > 1 {
		return c.visit(ctx, database, use) // Something was dropped while it was being read.
	}
	return err
}

// options gathers what the planner needs from the release and the ledger.
func (c *cluster) options(ctx context.Context, conn *pgx.Conn, release wire.Release) (options states.Options, err error) {
	options = states.Options{
		Mode: release.Mode, Now: time.Now(), System: c.system, BrakeLimit: release.BrakeLimit, Shut: c.head.Shut,
		Recreate: release.Recreate, Passwords: release.Passwords,
	}
	options.Orders = c.orders(release, options.Now)
	for _, object := range release.Destroy {
		// A cluster that was initialised anew hands out the same OIDs again.
		if object.System == "" || object.System == c.system {
			options.Destroy = append(options.Destroy, states.Object{Address: object.Address, OID: object.OID})
		}
	}
	if !c.head.Usable() {
		return options, nil
	}
	if options.Memory, err = ledger.ReadMemory(ctx, conn, c.head); err != nil {
		return options, fmt.Errorf("reading the ledger: %w", err)
	}
	if c.cloneOf() != "" {
		options.Memory = options.Memory.Cloned()
	}
	stamps, err := c.readStamps(ctx, conn)
	options.LastSet = stamps.Match
	return options, err
}

// orders joins the ledger's with the release's.
func (c *cluster) orders(release wire.Release, now time.Time) states.Orders {
	if c.cloneOf() != "" {
		return c.head.Orders.Cloned(now).Merge(release.Orders, now)
	}
	return c.head.Orders.Merge(release.Orders, now)
}

func (c *cluster) readStamps(ctx context.Context, conn *pgx.Conn) (ledger.Stamps, error) {
	if c.readsVerifiers || !c.head.Usable() {
		return ledger.Stamps{}, nil
	}
	return ledger.ReadStamps(ctx, conn)
}

func (c *cluster) lack() string {
	return fmt.Sprintf("the administrator %q lacks %s", c.admin, c.head.Lacks)
}

// commitLocally keeps a session from waiting for a synchronous standby that may be missing.
func commitLocally(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, "SET synchronous_commit = local")
	return err
}
