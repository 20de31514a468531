package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	manyDatabases  = 300
	manyRoles      = 5000
	stuckDatabases = 8
)

// condition is what else goes on while access ends.
type condition struct {
	name, label string
	// extra is in the pillar from the start.
	extra pillarLines
	// stuck are the databases that have expiring grants too, which are not timed.
	stuck []string
	// begin may be nil. It returns a function that tells whether the condition still holds.
	begin func(*emergency) (holds func() bool)
}

func conditions() []condition {
	stuck := numbered("blocked%d", stuckDatabases)
	return []condition{
		{name: "idle", label: "nothing else"},
		{name: "creating", label: "a commit creates 300 databases", begin: (*emergency).createDatabases},
		{name: "databases", label: "300 databases at rest", extra: databases(numbered("db%d", manyDatabases))},
		{name: "statement", label: "one statement of an apply hangs", extra: databases([]string{"slow"}), begin: (*emergency).hangStatement},
		{name: "stuck", label: "4 databases hang, and 4 are locked", extra: databases(stuck), stuck: stuck, begin: (*emergency).blockDatabases},
		{name: "roles", label: "5,000 roles", extra: pillarLines{users: numbered("user%d: {member_of: readers}", manyRoles)}},
	}
}

// BenchmarkEmergency times locks and expiry on a real master, agent and server, under each of the conditions.
func BenchmarkEmergency(b *testing.B) {
	rows := [][]string{{"median (slowest)", "lock: login refused", "lock: `done`", "a lease ends", "a membership expires", "a grant expires", "rounds"}}
	for _, c := range conditions() {
		b.Run(c.name, func(b *testing.B) { rows = append(rows, summarize(c.label, startEmergency(b, c).measure())) })
	}
	printTable(rows...)
}

func summarize(label string, rounds []roundTimes) []string {
	row := []string{label}
	for column := range rounds[0] {
		var samples []time.Duration
		for _, times := range rounds {
			samples = append(samples, times[column])
		}
		row = append(row, fmt.Sprintf("%d ms (%d)", median(samples).Milliseconds(), slices.Max(samples).Milliseconds()))
	}
	return append(row, fmt.Sprint(len(rounds)))
}

func numbered(format string, count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}

// databases gives each a grant, so that every run has to read it.
func databases(names []string) (lines pillarLines) {
	for _, name := range names {
		lines.databases = append(lines.databases, name+": {}")
		lines.grants = append(lines.grants, fmt.Sprintf("%s: {to: readers, database: %[1]s, schemas: public, access: read}", name))
	}
	return lines
}

func (e *emergency) createDatabases() (holds func() bool) {
	const created = "SELECT count(*) FROM pg_database WHERE datname ~ '^db'"
	e.commit(databases(numbered("db%d", manyDatabases)))
	e.awaitTrue("SELECT (" + created + ") > 0")
	return func() bool { return e.pg.SQL("postgres", created) != fmt.Sprint(manyDatabases) }
}

func (e *emergency) hangStatement() (holds func() bool) {
	const hangs = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')"
	e.pg.SQL("slow", `CREATE FUNCTION public.hang() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END';
		CREATE EVENT TRIGGER hang ON ddl_command_start WHEN TAG IN ('CREATE SCHEMA') EXECUTE FUNCTION public.hang()`)
	e.lines.databases[slices.Index(e.lines.databases, "slow: {}")] = "slow: {schemas: {late: }}"
	e.commit(pillarLines{})
	e.awaitTrue(hangs)
	return func() bool { return e.pg.SQL("postgres", hangs) == "t" }
}

// blockDatabases makes new sessions hang in one half, and the reading of privileges in the other. Then a commit comes.
func (e *emergency) blockDatabases() (holds func() bool) {
	for i, name := range e.stuck {
		catalog := []string{"pg_class", "pg_default_acl"}[i%2]
		must(e.pg.Connect(name).Exec(e.b.Context(), "BEGIN; LOCK "+catalog))(e.b)
	}
	e.commit(pillarLines{users: []string{"newcomer: {}"}})
	e.awaitTrue("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
	return func() bool { return true }
}

// pillarLines are the entries of a state file, one line each.
type pillarLines struct{ users, databases, grants []string }

func (l pillarLines) with(more pillarLines) pillarLines {
	return pillarLines{slices.Concat(l.users, more.users), slices.Concat(l.databases, more.databases), slices.Concat(l.grants, more.grants)}
}

func (l pillarLines) String() string {
	section := func(key string, lines []string) string {
		return strings.Join(append([]string{"  " + key + ":"}, lines...), "\n    ") + "\n"
	}
	return "pgpillar:\n  groups: {readers: {}, oncall: {}}\n" + section("users", l.users) + section("databases", l.databases) + section("grants", l.grants)
}
