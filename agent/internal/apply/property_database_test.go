package apply_test

import (
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

// This file has owners and publications: their lines in the pillar, changes by hand, and what the server says.

func emptyDatabase() states.Database {
	return states.Database{DatabaseObjects: states.DatabaseObjects{Schemas: map[string]states.Schema{}, Publications: map[string]states.Publication{}}}
}

func (a *author) editSchema() {
	schemas, name, owner := a.Databases[database].Schemas, pick(a.dice, "a", "b"), pick(a.dice, "postgres", "r0", "r1", "r3")
	if _, declared := schemas[name]; schemas == nil || declared && a.oneIn(3) {
		delete(schemas, name)
		return
	}
	schemas[name] = pick(a.dice, states.Schema{}, states.Schema{Owner: owner}, states.Schema{Owner: owner, OwnsObjects: new(!a.oneIn(6))},
		states.Schema{Owner: owner, OwnsObjects: new(true)})
}

func (a *author) editPublication() {
	publications, name := a.Databases[database].Publications, pick(a.dice, "pub1", "pub2")
	if _, declared := publications[name]; publications == nil || declared && a.oneIn(2) {
		delete(publications, name)
		return
	}
	p := states.Publication{
		Ensure: pick(a.dice, states.Present, states.Present, states.Present, states.Unmanaged), Owner: pick(a.dice, "", "", "r0", "r3"),
		Publish: pick(a.dice, nil, nil, []states.Operation{"insert"}, []states.Operation{"update", "delete"}), ViaPartitionRoot: a.oneIn(4),
	}
	if p.AllTables = p.Ensure == states.Present && a.oneIn(5); !p.AllTables {
		p.Tables = slices.Sorted(slices.Values(some(a.dice, "a.t1", "b.t1", "a.p", "a.p1", "a.h", "b.h", "a.renamed")))
		if a.major >= 15 && a.oneIn(3) {
			p.Schemas = []string{pick(a.dice, "a", "b")}
		}
	}
	publications[name] = p
}

// dropOwners deletes the keys that name an owner who is gone.
func (a *author) dropOwners(gone func(role string) bool) {
	declared := a.Databases[database]
	for name, schema := range declared.Schemas {
		if gone(schema.Owner) {
			declared.Schemas[name] = states.Schema{}
		}
	}
	for name, p := range declared.Publications {
		if gone(p.Owner) {
			p.Owner = ""
			declared.Publications[name] = p
		}
	}
}

// changeOwner spares the new objects, whose creator is all that tells which default privileges they got.
func (w *world) changeOwner() {
	o := pick(w.dice, w.where(func(o *thing) bool { return o.inSchema() && o.serialOf == nil && !slices.Contains(w.newest, o) })...)
	owner := w.owner()
	w.exec("ALTER %s OWNER TO %s", o.sql(), owner)
	for _, moved := range w.where(func(part *thing) bool { return part == o || part.serialOf == o }) {
		moved.owner = owner
	}
}

func (w *world) changePublication() {
	w.attempt("", "postgres", pick(w.dice, "CREATE PUBLICATION %s FOR TABLE a.p", "CREATE PUBLICATION %s FOR TABLE b.t1", "CREATE PUBLICATION %s FOR ALL TABLES",
		"ALTER PUBLICATION %s ADD TABLE a.p2", "ALTER PUBLICATION %s SET (publish = 'truncate')", "ALTER PUBLICATION %s OWNER TO u0", "DROP PUBLICATION %s"),
		pick(w.dice, "pub1", "pub2"))
}

const ownersSQL = `SELECT CASE relkind WHEN 'S' THEN 'sequences ' ELSE 'tables ' END || oid, relowner::regrole::text FROM pg_class WHERE oid >= 16384
UNION ALL SELECT 'routines ' || oid, proowner::regrole::text FROM pg_proc WHERE oid >= 16384
UNION ALL SELECT 'types ' || oid, typowner::regrole::text FROM pg_type WHERE oid >= 16384
UNION ALL SELECT 'schema ' || oid, nspowner::regrole::text FROM pg_namespace`

// owners has those of the schemas and of all that is in them, by id.
func (w *world) owners() map[string]string {
	var object, owner string
	owners, ids := map[string]string{}, w.present.reversed()
	must(pgx.ForEachRow(must(w.conn.Query(w.t.Context(), ownersSQL))(w.t), []any{&object, &owner}, func() error {
		owners[w.ids[object]] = ids.in(owner)
		return nil
	}))(w.t)
	return owners
}

func (w *world) publications() map[string]publication {
	members := "SELECT 'tables ' || prrelid FROM pg_publication_rel WHERE prpubid = p.oid"
	if w.major >= 15 {
		members += " UNION ALL SELECT 'schema ' || pnnspid FROM pg_publication_namespace WHERE pnpubid = p.oid"
	}
	rows := must(w.conn.Query(w.t.Context(), `SELECT pubname::text, oid, pubowner::regrole::text, puballtables, pubviaroot,
		ARRAY(SELECT name FROM (VALUES ('delete', pubdelete), ('insert', pubinsert), ('truncate', pubtruncate), ('update', pubupdate)) o (name, has) WHERE has),
		ARRAY(`+members+`) FROM pg_publication p`))(w.t)
	var (
		name string
		p    publication
	)
	all := map[string]publication{}
	must(pgx.ForEachRow(rows, []any{&name, &p.OID, &p.Owner, &p.AllTables, &p.ViaRoot, &p.Operations, &p.Members}, func() error {
		for i, member := range p.Members {
			p.Members[i] = w.ids[member]
		}
		all[name] = publication{p.OID, w.present.reversed().in(p.Owner), p.AllTables, p.ViaRoot, sortedSet(p.Operations), sortedSet(p.Members)}
		return nil
	}))(w.t)
	return all
}
