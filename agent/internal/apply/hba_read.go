package apply

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// hbaFileNameVersion added file_name to pg_hba_file_rules.
const hbaFileNameVersion = 160000

// ReadHBA reads the server's pg_hba rules, without their secrets. It works on a standby. It fails only if the server does not
// answer: rules that cannot be read, or are not the running ones, have a Doubt.
func (e *Engine) ReadHBA(ctx context.Context) (hba.Server, error) {
	c, err := e.dial(ctx)
	if err != nil {
		return hba.Server{}, err
	}
	defer c.close()
	return c.readHBA(ctx)
}

func (c *cluster) readHBA(ctx context.Context) (hba.Server, error) {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	server := hba.Server{Version: c.version, Interfaces: c.interfaces()}
	err := c.visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error {
		err := readRules(ctx, conn, &server)
		switch state := sqlState(err); state {
		case "":
			return err
		case "42501":
			server.Denied, server.Unread = true, fmt.Sprintf("the administrator %q may not read pg_hba.conf; a superuser may", c.admin)
		default:
			// The server's message could quote the file.
			server.Unread = fmt.Sprintf("the server cannot read %s (SQLSTATE %s); see its log", cmp.Or(server.File, "pg_hba.conf"), state)
		}
		server.Rules, server.Invalid = nil, nil
		return nil
	})
	return server, err
}

func readRules(ctx context.Context, conn *pgx.Conn, server *hba.Server) error {
	if err := conn.QueryRow(ctx, "SELECT current_setting('ssl')::bool, current_setting('ssl_ca_file') = ''").Scan(&server.SSL, &server.NoCA); err != nil {
		return err
	}
	var text []byte
	if err := conn.QueryRow(ctx, "SELECT current_setting('hba_file')").Scan(&server.File); err != nil {
		return err
	}
	if err := conn.QueryRow(ctx, "SELECT pg_read_binary_file($1)", server.File).Scan(&text); err != nil {
		return err
	}
	server.Text = secret.NewText(string(text))
	files := &serverFiles{ctx, conn, []string{server.File}}
	server.Rules = hba.Parse(server.File, string(text), server.Version, files)
	if err := markInvalid(ctx, conn, server); err != nil {
		return err
	}
	// This comes last, so that it also notices a change during the reading. A file that is moved into place keeps its
	// modification time, and gets a new change time. Both are whole seconds.
	return conn.QueryRow(ctx, `SELECT coalesce(min(path), '') FROM unnest($1::text[]) path, pg_stat_file(path, true) f
		WHERE coalesce(f.change, f.modification) > pg_conf_load_time()`, files.opened).Scan(&server.Changed)
}

// unquotedStart ends before the first quote or colon of a message. What follows those is from the file, and may be a password.
var unquotedStart = regexp.MustCompile(`^[A-Za-z0-9 =,_-]*`)

// markInvalid goes by the type, because a hostssl line with ssl off has an error and loads, and some invalid lines have none.
func markInvalid(ctx context.Context, conn *pgx.Conn, server *hba.Server) error {
	file := "current_setting('hba_file')"
	if server.Version >= hbaFileNameVersion {
		file = "file_name"
	}
	rows, _ := conn.Query(ctx, "SELECT "+file+", line_number, coalesce(error, '') FROM pg_hba_file_rules WHERE type IS NULL")
	var invalid hba.Rule
	_, err := pgx.ForEachRow(rows, []any{&invalid.File, &invalid.Line, &invalid.Fault}, func() error {
		invalid.Fault = cmp.Or(strings.TrimSpace(unquotedStart.FindString(invalid.Fault)), "the server's log says why, after a reload")
		server.Invalid = append(server.Invalid, invalid)
		for i, rule := range server.Rules {
			if rule.File == invalid.File && rule.Line == invalid.Line {
				server.Rules[i] = invalid
			}
		}
		return nil
	})
	return err
}

// serverFiles reads through the session, because the agent's user cannot enter the data directory.
type serverFiles struct {
	ctx    context.Context
	conn   *pgx.Conn
	opened []string
}

func (f *serverFiles) Read(path string) (string, error) {
	var text []byte
	err := f.conn.QueryRow(f.ctx, "SELECT pg_read_binary_file($1, 0, size) FROM pg_stat_file($1, true)", path).Scan(&text)
	if err == nil && text == nil {
		return "", fs.ErrNotExist
	}
	f.opened = append(f.opened, path)
	return string(text), err
}

func (f *serverFiles) List(dir string) (names []string, err error) {
	f.opened = append(f.opened, dir)
	err = f.conn.QueryRow(f.ctx, "SELECT array(SELECT name FROM pg_ls_dir($1) name WHERE NOT (pg_stat_file($1 || '/' || name, true)).isdir)", dir).Scan(&names)
	return names, err
}

// interfaces is nil unless this is an agent on the server's own host. In direct mode, a local address may be a tunnel.
func (e *Engine) interfaces() (own []netip.Prefix) {
	host := e.template.Host
	addresses, err := net.InterfaceAddrs()
	if err != nil || e.config.Node == "" {
		return nil
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix)
		}
	}
	if strings.HasPrefix(host, "/") || host == "localhost" || slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr().String() == host }) {
		return own
	}
	return nil
}
