package apply_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// This file renames roles, schemas and the database with renamed_from. The author and the model know these only by ids such
// as r0, and the server by names such as r0_2. So the model demands the same outcome with a rename, done or refused, as without it.

// dictionary maps words to others.
type dictionary map[string]string

var word = regexp.MustCompile(`\w+`)

func (d dictionary) in(text string) string {
	return word.ReplaceAllStringFunc(text, func(w string) string { return cmp.Or(d[w], w) })
}

func (d dictionary) reversed() dictionary {
	back := dictionary{}
	for from, to := range d {
		back[to] = from
	}
	return back
}

// names has, by id, the name on the server, the name in the pillar, and the pillar's renamed_from.
type names struct{ present, wanted, from dictionary }

func renamable() []string { return append(pillarRoles(), "a", "b", database) }

func newNames() names {
	present := dictionary{}
	for _, id := range renamable() {
		present[id] = id + "_1"
	}
	return names{present, maps.Clone(present), dictionary{}}
}

// chooseNames starts some renames, also back to an earlier name, and deletes some keys whose rename is done.
func (w *world) chooseNames(desired states.Desired) {
	for _, id := range renamable() {
		role, isRole := desired.Roles[id]
		_, isSchema := desired.Databases[database].Schemas[id]
		_, isDatabase := desired.Databases[id]
		name := fmt.Sprint(id, "_", 1+w.IntN(3))
		switch {
		case !isSchema && !isDatabase && (!isRole || role.Ensure == states.Unmanaged):
			w.wanted[id], w.from[id] = w.present[id], ""
		case w.wanted[id] != w.present[id]:
		case name != w.present[id] && w.oneIn(4):
			w.wanted[id], w.from[id] = name, w.present[id]
		case w.oneIn(2):
			w.from[id] = ""
		}
	}
}

func (w *world) inPillarsNames(desired states.Desired) (written states.Desired) {
	if err := json.Unmarshal([]byte(w.wanted.in(string(must(json.Marshal(desired))(w.t)))), &written); err != nil {
		w.t.Fatal(err)
	}
	ids := w.wanted.reversed()
	for name, role := range written.Roles {
		role.RenamedFrom = w.from[ids[name]]
		written.Roles[name] = role
	}
	for name, declared := range written.Databases {
		declared.RenamedFrom = w.from[database]
		written.Databases[name] = declared
		for name, schema := range declared.Schemas {
			schema.RenamedFrom = w.from[ids[name]]
			declared.Schemas[name] = schema
		}
	}
	return written
}

func (w *world) pending() []string {
	return slices.DeleteFunc(renamable(), func(id string) bool { return w.wanted[id] == w.present[id] })
}

// obstacle is a role or schema of the new name. It is empty for the database, where the test's own session is in the way.
func (w *world) obstacle(id string) string {
	switch {
	case id == "", id == database:
		return ""
	case slices.Contains(pillarRoles(), id):
		return "ROLE " + w.wanted[id]
	}
	return "SCHEMA " + w.wanted[id]
}

// obstructRename may see to it that one rename is refused, and then returns its id.
func (w *world) obstructRename(mode states.Mode) string {
	if len(w.pending()) == 0 || mode == states.Additive || !w.oneIn(3) {
		return ""
	}
	id := pick(w.dice, w.pending()...)
	if obstacle := w.obstacle(id); obstacle != "" {
		w.exec("CREATE %s", obstacle)
	}
	return id
}

func (w *world) clearObstacle(id string) {
	if obstacle := w.obstacle(id); obstacle != "" {
		w.exec("DROP %s", obstacle)
	}
}

// identities has by name all that a rename must keep, and that the model does not look at.
func (w *world) identities() dictionary {
	var name, identity string
	all := dictionary{}
	rows := must(w.conn.Query(w.t.Context(), `SELECT rolname::text, concat(oid, ' ', rolpassword) FROM pg_authid WHERE oid >= 16384
		UNION ALL SELECT nspname::text, oid::text FROM pg_namespace WHERE oid >= 16384
		UNION ALL SELECT datname::text, oid::text FROM pg_database
		UNION ALL SELECT 'the data', string_agg(r::text, ' ') FROM `+w.present.in(w.find("a.p").schema)+"."+w.find("a.p").name+" r"))(w.t)
	must(pgx.ForEachRow(rows, []any{&name, &identity}, func() error {
		all[name] = identity
		return nil
	}))(w.t)
	return all
}

// expectRenames comes before an apply. After it, check demands that exactly the renames that could be done are done.
func (w *world) expectRenames(mode states.Mode, refused string) (check func()) {
	expected := w.identities()
	done := slices.DeleteFunc(w.pending(), func(id string) bool { return id == refused || mode == states.Additive })
	if slices.Contains(done, database) {
		pid := w.conn.PgConn().PID()
		if err := w.conn.Close(w.t.Context()); err != nil {
			w.t.Fatal(err)
		}
		testbed.Eventually(w.t, w.is(fmt.Sprintf("NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = %d)", pid)))
	}
	return func() {
		for _, id := range done {
			expected[w.wanted[id]] = expected[w.present[id]]
			delete(expected, w.present[id])
			w.present[id] = w.wanted[id]
		}
		if w.conn.IsClosed() {
			w.conn = w.Connect(w.present[database])
		}
		if got := w.identities(); !maps.Equal(got, expected) {
			w.t.Fatalf("the names, OIDs, passwords and data are\n%v, but should be\n%v", got, expected)
		}
	}
}
