package states

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Extension is an extension. What is omitted is left alone.
type Extension struct {
	Ensure  Ensure `json:"ensure,omitempty"`
	Schema  string `json:"schema,omitempty"`
	Version string `json:"version,omitempty"`
}

type extensionRow struct {
	OID                          uint32
	Name, Version, Schema, Owner string
	Relocatable                  bool
	Requires                     []string
}

// packageRow is one version of an extension that could be installed.
type packageRow struct {
	Name, Version, Schema string
	Default, Trusted      bool
	Requires, UpdatesFrom []string
}

type extensionKind struct{}

func (extensionKind) declared(o DatabaseObjects) map[string]Ensure {
	return mapValues(o.Extensions, func(e Extension) Ensure { return e.Ensure })
}

func (extensionKind) check(c *checker, at Address, o DatabaseObjects) {
	c.notLedger(at, at.Database, o.Extensions[at.Name].Schema)
}

func (extensionKind) inspect(r *contentsReader, batch *pgx.Batch) {
	queueRows[extensionRow](r, batch, TypeExtension, "extensions")
}

func (extensionKind) nameRoles(c *contents, names RoleNames) {
	rows := rowsOf[extensionRow](c)
	for i := range rows {
		rows[i].Owner = names.Of(rows[i].Owner)
	}
}

func (extensionKind) renameRoles(*DatabaseObjects, renaming) {}

// describe gives no version, since the server may no longer have it after an upgrade.
func (extensionKind) describe(d *describer, s *databaseState, into *DatabaseObjects) {
	into.Extensions = map[string]Extension{}
	for name, row := range s.extensions() {
		if name == "plpgsql" || s.Name == LedgerDatabase && row.Schema == LedgerSchema || !d.writable("extension", name, s.Name) {
			continue
		}
		into.Extensions[name] = Extension{}
		if d.writable("schema", row.Schema, s.Name) {
			into.Extensions[name] = Extension{Schema: row.Schema}
		}
	}
}

func (extensionKind) plan(p *planner, s *databaseState, o DatabaseObjects) {
	declared, installed := o.Extensions, s.extensions()
	order := dependenciesFirst(declared, func(name string, want Extension) []string {
		available, _ := p.available(name, want.Version)
		return slices.Concat(available.Requires, installed[name].Requires)
	})
	for _, name := range order {
		want, address := declared[name], Address{TypeExtension, s.Name, name}
		switch have, exists := installed[name]; {
		case want.Ensure == Absent:
		case exists:
			p.alterExtension(address, want, have, s)
		case want.Ensure == Unmanaged:
			p.warn(address, "it is unmanaged and does not exist yet")
		default:
			p.createExtension(address, want, s)
		}
	}
	for _, name := range slices.Backward(order) {
		if have, exists := installed[name]; exists && declared[name].Ensure == Absent {
			p.dropObject(droppingObjects, s, Object{Address: Address{TypeExtension, s.Name, name}, OID: have.OID}, have.Owner)
		}
	}
}

func (c *contents) extensions() map[string]extensionRow {
	return index(rowsOf[extensionRow](c), func(e extensionRow) string { return e.Name })
}

// readPackages asks only about extensions to install or update, because the server reads every control file to answer.
func (s *Snapshot) readPackages(ctx context.Context, visit Visit, desired Desired) error {
	var names []string
	for databaseName, database := range desired.Databases {
		installed := cmp.Or(s.contents[databaseName], &contents{}).extensions()
		for name, want := range database.Extensions {
			if have, exists := installed[name]; want.Ensure != Absent && (!exists || want.Version != "" && want.Version != have.Version) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	list := func(batch *pgx.Batch) { s.packages = nil; queue(batch, &s.packages, "packages", names) }
	return visit(ctx, LedgerDatabase, func(conn *pgx.Conn) error { return read(ctx, conn, list) })
}

// available finds a version's files on the server, or the default version's if version is empty.
func (p *planner) available(name, version string) (packageRow, bool) {
	for _, row := range p.packages {
		if row.Name == name && (row.Version == version || version == "" && row.Default) {
			return row, true
		}
	}
	return packageRow{}, false
}

func (p *planner) needsPackage(address Address, version string) (packageRow, bool) {
	row, found := p.available(address.Name, version)
	if found {
		return row, p.may(address, row.Trusted, "SUPERUSER, because the extension is not trusted")
	}
	if standard, installed := p.available(address.Name, ""); installed {
		p.problem(address, "the server has no version %q of it; its default is %q", version, standard.Version)
	} else {
		p.problem(address, "the server does not have this extension; install its package on every node")
	}
	return row, false
}

// needsSchema tells whether the schema will exist. If a declared one will not, that is reported elsewhere.
func (p *planner) needsSchema(address Address, s *databaseState, name string) bool {
	if _, exists := s.schemas[name]; exists || name == "pg_catalog" {
		return true
	}
	if want, declared := p.desired.Databases[s.Name].Schemas[name]; !declared || want.Ensure != Present {
		p.problem(address, "schema %q does not exist; declare it, or name another", name)
	}
	return false
}

func (p *planner) createExtension(address Address, want Extension, s *databaseState) {
	row, found := p.needsPackage(address, want.Version)
	if !found || p.isBlocked(address) || !p.may(address, s.MayCreate, "CREATE on database %q", s.Name) {
		return
	}
	for _, required := range row.Requires {
		if _, exists := s.extensions()[required]; !exists && !p.created[Address{TypeExtension, s.Name, required}] {
			p.problem(address, "it requires extension %q, which will not be there; declare that too", required)
			return
		}
	}
	sql, schema := "CREATE EXTENSION "+quote(address.Name), cmp.Or(want.Schema, row.Schema, "public")
	if schema != row.Schema {
		if row.Schema != "" {
			p.problem(address, "it can only be installed in schema %q", row.Schema)
			return
		}
		if !p.needsSchema(address, s, schema) {
			return
		}
		sql += " SCHEMA " + s.quoteSchema(schema)
	}
	if want.Version != "" {
		sql += " VERSION " + literal(want.Version)
	}
	p.created[address] = true
	step := newStep(address, Adds, "create extension, version "+row.Version+" in schema "+schema, sql).in(s.Name)
	p.addBatch(creatingObjects, OwnTransaction, p.withoutDefaults(s, schema, step))
}

func (p *planner) alterExtension(address Address, want Extension, have extensionRow, s *databaseState) {
	alter := func(summary, clause string) {
		if p.mayActAs(address, have.Owner) {
			step := newStep(address, Alters, summary, "ALTER EXTENSION "+quote(have.Name)+clause).in(s.Name)
			p.addBatch(creatingObjects, OwnTransaction, p.withoutDefaults(s, have.Schema, step))
		}
	}
	if want.Version != "" && want.Version != have.Version {
		switch row, found := p.needsPackage(address, want.Version); {
		case !found:
		case !slices.Contains(row.UpdatesFrom, have.Version):
			p.problem(address, "it is at version %q, and the server has no update from there to %q", have.Version, want.Version)
		default:
			alter("version "+have.Version+" -> "+want.Version, " UPDATE TO "+literal(want.Version))
		}
	}
	switch {
	case want.Schema == "" || s.presentNames.name(want.Schema) == have.Schema:
	case !have.Relocatable:
		p.problem(address, "it is in schema %q, and cannot be moved to %q", have.Schema, want.Schema)
	case p.needsSchema(address, s, want.Schema):
		alter("schema "+have.Schema+" -> "+want.Schema, " SET SCHEMA "+s.quoteSchema(want.Schema))
	}
}
