package states

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

const (
	parallelInspections = 4
	// One snapshot serves all queries of a batch, so that they agree with each other.
	beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
)

// Visit calls use with a session on a database, whose search_path is pg_catalog
// and whose time zone is UTC. It is called concurrently for different databases.
type Visit func(ctx context.Context, database string, use func(*pgx.Conn) error) error

// Inspect reads as much of the catalog as it takes to plan for desired, or
// every database if desired is nil. It writes nothing. Protected lists the roles
// that no plan may touch.
func Inspect(ctx context.Context, visit Visit, desired *Desired, protected []string) (*Snapshot, error) {
	s := &Snapshot{protected: slices.Sorted(slices.Values(protected)), contents: map[string]*contents{}, unreadable: map[string]error{}}
	wanted := *cmp.Or(desired, &Desired{})
	if err := visit(ctx, LedgerDatabase, func(conn *pgx.Conn) error { return s.readCluster(ctx, conn, wanted) }); err != nil {
		return nil, fmt.Errorf("inspecting the cluster: %w", err)
	}
	s.readDatabases(ctx, visit, s.databasesToEnter(desired), wanted)
	if names := s.extensionsToInstall(wanted); len(names) > 0 {
		// Asked only when needed, because the server reads every control file to answer.
		batch := &pgx.Batch{}
		queue(batch, &s.packages, "packages", names)
		if err := visit(ctx, LedgerDatabase, func(conn *pgx.Conn) error { return conn.SendBatch(ctx, batch).Close() }); err != nil {
			return nil, fmt.Errorf("listing the available extensions: %w", err)
		}
	}
	return s, ctx.Err()
}

func read(ctx context.Context, conn *pgx.Conn, fill func(*pgx.Batch)) error {
	batch := &pgx.Batch{}
	batch.Queue(beginReading)
	fill(batch)
	batch.Queue("COMMIT")
	return conn.SendBatch(ctx, batch).Close()
}

func (s *Snapshot) readCluster(ctx context.Context, conn *pgx.Conn, desired Desired) error {
	var (
		server    []serverRow
		roles     []roleRow
		databases []databaseRow
		settings  []struct {
			settingScope
			Config []string
		}
	)
	encodings, absent := []string{}, []string{}
	for _, database := range desired.Databases {
		if database.Encoding != "" {
			encodings = append(encodings, database.Encoding)
		}
	}
	for name, role := range desired.Roles {
		if role.Ensure == Absent {
			absent = append(absent, name)
		}
	}
	err := read(ctx, conn, func(batch *pgx.Batch) {
		queue(batch, &server, "server", encodings)
		queue(batch, &roles, "roles")
		queue(batch, &s.memberships, "memberships")
		queue(batch, &settings, "settings")
		queue(batch, &databases, "databases")
		queue(batch, &s.holdings, "holdings", absent)
	})
	if err != nil {
		return err
	}
	s.server = server[0]
	s.roles = index(roles, func(r roleRow) string { return r.Name })
	s.databases = index(databases, func(d databaseRow) string { return d.Name })
	s.settings = map[settingScope]map[string]string{}
	for _, row := range settings {
		s.settings[row.settingScope] = map[string]string{}
		for _, setting := range row.Config {
			name, value, _ := strings.Cut(setting, "=")
			s.settings[row.settingScope][name] = value
		}
	}
	if err := s.readForbidden(ctx, conn); err != nil {
		return err
	}
	return s.readPasswords(ctx, conn)
}

func (s *Snapshot) readForbidden(ctx context.Context, conn *pgx.Conn) (err error) {
	if s.roles[s.server.Admin].Superuser {
		return nil
	}
	query := "SELECT lower(name) FROM pg_settings WHERE context LIKE 'superuser%'"
	if s.server.Version >= pg15 {
		query += " AND NOT has_parameter_privilege(name, 'SET')"
	}
	rows, _ := conn.Query(ctx, query) // CollectRows has the error.
	s.forbidden, err = pgx.CollectRows(rows, pgx.RowTo[string])
	return err
}

func (s *Snapshot) readPasswords(ctx context.Context, conn *pgx.Conn) error {
	if !s.server.ReadsVerifiers {
		return nil
	}
	var rows []struct{ Role, Stored string }
	if err := read(ctx, conn, func(batch *pgx.Batch) { queue(batch, &rows, "passwords") }); err != nil {
		return err
	}
	s.passwords = make(map[string]storedPassword, len(rows))
	for _, row := range rows {
		verifier, _ := secret.ParseVerifier(secret.NewText(row.Stored)) // An md5 hash gives the zero verifier.
		s.passwords[row.Role] = storedPassword{verifier}
	}
	return nil
}

// databasesToEnter includes the templates of databases that are yet to be created.
func (s *Snapshot) databasesToEnter(desired *Desired) []string {
	names := sortedKeys(s.databases)
	if desired != nil {
		names = nil
		for name, database := range desired.Databases {
			if _, exists := s.databases[name]; !exists {
				name = database.Template
			}
			if database.Ensure != Absent {
				names = append(names, name)
			}
		}
		slices.Sort(names)
	}
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !s.databases[name].open() })
}

func (s *Snapshot) readDatabases(ctx context.Context, visit Visit, names []string, desired Desired) {
	var (
		group errgroup.Group
		mutex sync.Mutex
	)
	group.SetLimit(parallelInspections)
	for _, name := range names {
		group.Go(func() error {
			var found *contents
			err := visit(ctx, name, func(conn *pgx.Conn) (err error) {
				found, err = readContents(ctx, conn, name, desired)
				return err
			})
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				s.unreadable[name] = err
			} else {
				s.contents[name] = found
			}
			return nil
		})
	}
	_ = group.Wait() // A database that cannot be read holds up no other.
}

func readContents(ctx context.Context, conn *pgx.Conn, database string, desired Desired) (*contents, error) {
	var (
		c          = &contents{columns: map[relation][]columnRow{}, busy: map[relation]bool{}}
		schemas    []schemaRow
		extensions []extensionRow
		columns    []columnRow
		busy       []relation
	)
	namedSchemas, namedColumns, patterns := []string{}, []string{}, []string{}
	for _, grant := range desired.Grants {
		if grant.Database == database {
			namedSchemas = append(namedSchemas, grant.Schemas...)
			namedColumns = append(namedColumns, grant.Columns...)
			patterns = append(append(patterns, grant.Objects...), grant.Except...)
		}
	}
	err := read(ctx, conn, func(batch *pgx.Batch) {
		queue(batch, &schemas, "schemas")
		queue(batch, &extensions, "extensions")
		queue(batch, &c.groups, "objects", namedSchemas)
		queue(batch, &columns, "columns", namedColumns)
		queue(batch, &c.defaults, "defaults")
		queue(batch, &busy, "busy")
	})
	if err != nil {
		return nil, err
	}
	c.schemas = index(schemas, func(s schemaRow) string { return s.Name })
	c.extensions = index(extensions, func(e extensionRow) string { return e.Name })
	for _, column := range columns {
		table := relation{column.Schema, column.Table}
		c.columns[table] = append(c.columns[table], column)
	}
	for _, table := range busy {
		c.busy[table] = true
	}
	if database == LedgerDatabase {
		delete(c.schemas, LedgerSchema)
	}
	c.tidy()
	c.typeNames, err = resolveTypes(ctx, conn, patterns)
	return c, err
}

// tidy sorts the objects, and forgets what lies in schemas that are out of reach.
func (c *contents) tidy() {
	unknown := func(schema string) bool { return c.schemas[schema].Name == "" }
	c.groups = slices.DeleteFunc(c.groups, func(g objectGroup) bool { return unknown(g.Schema) })
	c.defaults = slices.DeleteFunc(c.defaults, func(d defaultRow) bool { return d.Schema != "" && unknown(d.Schema) })
	for _, group := range c.groups {
		slices.SortFunc(group.Objects, compareObjects)
	}
	slices.SortFunc(c.groups, func(a, b objectGroup) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Class, b.Class), compareObjects(a.Objects[0], b.Objects[0]))
	})
}

func compareObjects(a, b objectRow) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Arguments, b.Arguments))
}

// resolveTypes asks for one type at a time, because one that does not parse is an error.
func resolveTypes(ctx context.Context, conn *pgx.Conn, patterns []string) (map[string]string, error) {
	names := map[string]string{}
	for _, text := range patterns {
		for _, argument := range parsePattern(text).arguments {
			for _, typed := range typeSpellings(argument) {
				if _, known := names[typed]; known {
					continue
				}
				var name string
				err := conn.QueryRow(ctx, "SELECT coalesce(to_regtype($1)::text, '')", typed).Scan(&name)
				if err != nil && !unparsable(err) {
					return nil, err
				}
				if names[typed] = name; name != "" {
					break
				}
			}
		}
	}
	return names, nil
}

// unparsable tells a fault in the text from one of the session, such as a timeout.
func unparsable(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{"0A", "22", "3F", "42"}, refusal.Code[:2])
}

func (s *Snapshot) extensionsToInstall(desired Desired) []string {
	var names []string
	for databaseName, database := range desired.Databases {
		for name, extension := range database.Extensions {
			var have extensionRow
			if c := s.contents[databaseName]; c != nil {
				have = c.extensions[name]
			}
			if extension.Ensure != Absent && (have.Name == "" || extension.Version != "" && extension.Version != have.Version) {
				names = append(names, name)
			}
		}
	}
	return names
}
