// Package catalog reads what decides who reaches a table. It writes nothing.
// Each query is one statement, so that its parts agree with each other.
package catalog

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

var (
	//go:embed cluster.sql
	clusterQuery string
	//go:embed database.sql
	databaseQuery string
	//go:embed passwords.sql
	passwordsQuery string
)

// cluster is the answer to clusterQuery.
type cluster struct {
	Roles     map[string]protocol.CatalogRole
	Names     states.RoleNames
	Databases []struct {
		protocol.CatalogDatabase
		// Raw is the name to connect to, which need not be UTF-8.
		Raw []byte
	}
}

// Read leaves what goes wrong in one database in that database's Error.
func Read(ctx context.Context, visit states.Visit, request protocol.CatalogRequest) (protocol.Catalog, error) {
	var shared cluster
	err := visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error { return query(ctx, conn, &shared, clusterQuery, request.Database) })
	if err != nil {
		return protocol.Catalog{}, fmt.Errorf("reading the roles: %w", err)
	}
	c := protocol.Catalog{Roles: shared.Roles}
	for _, row := range shared.Databases {
		database := row.CatalogDatabase
		if !database.Closed {
			err := visit(ctx, string(row.Raw), func(conn *pgx.Conn) error {
				return query(ctx, conn, &database, databaseQuery, request.System, request.Writes, request.Sequences)
			})
			if err != nil {
				database.Error = err.Error()
			}
		}
		nameRoles(&database, shared.Names)
		c.Databases = append(c.Databases, database)
	}
	return c, ctx.Err()
}

// nameRoles puts names in place of OIDs, and sorts each list of them.
func nameRoles(database *protocol.CatalogDatabase, names states.RoleNames) {
	fill := func(roles []string) {
		for i, oid := range roles {
			roles[i] = names.Of(oid)
		}
		slices.Sort(roles)
	}
	fill(database.Connect)
	for name, schema := range database.Schemas {
		fill(schema.Usage)
		schema.Owner = names.Of(schema.Owner)
		database.Schemas[name] = schema
	}
	for _, acl := range database.ACLs {
		for _, grantees := range acl {
			fill(grantees)
		}
	}
	for i, r := range database.Relations {
		database.Relations[i].Owner = names.Of(r.Owner)
	}
	for i, routine := range database.Definers {
		database.Definers[i].Owner = names.Of(routine.Owner)
		fill(routine.Execute)
	}
}

// Passwords gives the kind of each role's password. The session must be allowed to read pg_authid.
func Passwords(ctx context.Context, conn *pgx.Conn) (kinds map[string]string, err error) {
	err = query(ctx, conn, &kinds, passwordsQuery)
	return kinds, err
}

// query decodes over what into has already.
func query[T any](ctx context.Context, conn *pgx.Conn, into *T, sql string, args ...any) error {
	var answer []byte
	if err := conn.QueryRow(ctx, sql, args...).Scan(&answer); err != nil {
		return err
	}
	return json.Unmarshal([]byte(states.PrintableJSON(string(answer))), into)
}
