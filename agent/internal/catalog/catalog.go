// Package catalog reads what decides who reaches a table. It writes nothing.
// Each query is one statement, so that its parts agree with each other.
package catalog

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// grantee is what GRANTEE stands for in the queries.
const grantee = "CASE grantee WHEN 0 THEN '" + states.Public + "' ELSE pg_get_userbyid(grantee) END"

var (
	//go:embed cluster.sql
	clusterQuery string
	//go:embed database.sql
	databaseQuery string
	//go:embed passwords.sql
	passwordsQuery string
)

// Read leaves what goes wrong in one database in that database's Error.
func Read(ctx context.Context, visit states.Visit, request wire.CatalogRequest) (c wire.Catalog, err error) {
	err = visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error { return query(ctx, conn, &c, clusterQuery, request.Database) })
	if err != nil {
		return c, fmt.Errorf("reading the roles: %w", err)
	}
	for i := range c.Databases {
		database := &c.Databases[i]
		if database.Closed {
			continue
		}
		err := visit(ctx, database.Name, func(conn *pgx.Conn) error {
			return query(ctx, conn, database, databaseQuery, request.System, request.Writes)
		})
		if err != nil {
			database.Error = err.Error()
		}
	}
	return c, ctx.Err()
}

// Passwords gives the kind of each role's password. The session must be allowed to read pg_authid.
func Passwords(ctx context.Context, conn *pgx.Conn) (kinds map[string]string, err error) {
	err = query(ctx, conn, &kinds, passwordsQuery)
	return kinds, err
}

// query decodes over what into has already.
func query[T any](ctx context.Context, conn *pgx.Conn, into *T, sql string, args ...any) error {
	var answer []byte
	if err := conn.QueryRow(ctx, strings.ReplaceAll(sql, "GRANTEE", grantee), args...).Scan(&answer); err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}
