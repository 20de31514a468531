// Package pgbouncer ends and counts a user's clients on the PgBouncers of this node, through their admin consoles.
// A client that is idle there has no session on PostgreSQL, so nothing else can see it.
package pgbouncer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"gopkg.in/yaml.v3"
)

// adminDatabase is the console's name in every PgBouncer.
const adminDatabase = "pgbouncer"

// Console is the admin console of one PgBouncer process.
type Console struct {
	DSN string `yaml:"dsn"`
}

// Consoles is the `pgbouncer` key. It is nil if the key is missing. An empty list says that no PgBouncer on this node serves the cluster.
type Consoles []Console

// UnmarshalYAML quotes nothing in its error, since a mistake in YAML can turn a password into a key.
func (c *Console) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode || len(node.Content) != 2 || node.Content[0].Value != "dsn" || node.Content[1].Decode(&c.DSN) != nil {
		return fmt.Errorf(`line %d: write each entry of pgbouncer as {dsn: "host=/run/postgresql port=6432 user=NAME"}, with no other key`, node.Line)
	}
	return nil
}

// Check connects to nothing.
func (all Consoles) Check() error {
	var addresses []string
	for i, console := range all {
		config, err := console.parse()
		if err == nil && slices.Contains(addresses, addressOf(config)) {
			err = errors.New("an earlier entry has the same address; give each process its own unix_socket_dir")
		}
		if err != nil {
			return fmt.Errorf("entry %d of pgbouncer: %w", i+1, err)
		}
		addresses = append(addresses, addressOf(config))
	}
	return nil
}

// parse runs for each connection, so that it reads a changed password file.
func (c Console) parse() (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(c.DSN)
	switch {
	case c.DSN == "", err != nil: // The library's error may quote the password.
		return nil, errors.New("its dsn is not a connection string, or names a file that cannot be read")
	case cmp.Or(config.Database, adminDatabase) != adminDatabase:
		return nil, errors.New("its dsn must have dbname=pgbouncer, which is the admin console")
	case slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }):
		return nil, errors.New("its dsn names several hosts; write one entry for each process")
	}
	// PgBouncer refuses most other parameters, which the environment may set for PostgreSQL.
	config.Database, config.RuntimeParams, config.ValidateConnect = adminDatabase, map[string]string{"application_name": "pgpillar"}, nil
	return config, nil
}

// addressOf names a console in messages and on disk.
func addressOf(config *pgconn.Config) string {
	_, address := pgconn.NetworkAddress(config.Host, config.Port)
	return address
}
