package access_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// story applies one commit after another, and keeps their history as the master does.
type story struct {
	*bed
	access.Cluster
	orders states.Orders
}

func (s *story) release(commit, sls string) {
	s.t.Helper()
	root, err := pillar.ParseYAML("s.sls", []byte("pgpillar:\n"+sls))
	if err == nil {
		s.Pillar, err = compile.Cluster(root)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	release := bundle.Release{Cluster: "c", Desired: s.Pillar.Desired, BrakeLimit: 10, Orders: s.orders}
	plan, err := s.engine.Plan(s.t.Context(), release)
	if err != nil {
		s.t.Fatal(err)
	}
	s.Now = s.Now.Add(time.Minute)
	credit := &bundle.Credit{Commit: audit.Commit{Commit: commit}}
	s.History = s.History.Note(func(states.Address) *bundle.Credit { return credit }, s.Now, release.Desired, plan)
	if result, err := s.engine.Apply(s.t.Context(), release); err != nil || len(result.Problems) > 0 {
		s.t.Fatal(err, result.Problems)
	}
}

// origins is originsOf for reading.
func (s *story) origins(table string) []string { return s.originsOf("SELECT", table) }

// originsOf has a line for each open path: the origin of each step, then that of the whole.
func (s *story) originsOf(privilege states.Privilege, table string) (lines []string) {
	text := func(o *protocol.Origin) string { return fmt.Sprintf("%s:%d:%s", o.Status, o.Line, o.Commit) }
	for _, path := range s.WhoCan(s.t.Context(), protocol.WhoCanRequest{Database: "d", Table: table, Privilege: privilege}).Paths {
		line := path.Role
		for _, step := range path.Steps {
			if step.Kind != protocol.StepParent && step.Kind != protocol.StepChild {
				line += ", " + text(step.Origin)
			}
		}
		if path.Blocked == nil && path.Role != "postgres" {
			lines = append(lines, line+" = "+text(path.Origin))
		}
	}
	return lines
}

func TestEachStepKeepsTheCommitThatBroughtIt(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE DATABASE d; CREATE ROLE old; CREATE ROLE ann LOGIN IN ROLE old; CREATE ROLE stray LOGIN IN ROLE old")
	b.SQL("d", "CREATE SCHEMA s; CREATE TABLE s.t (a int, b int); CREATE TABLE s.u (); GRANT USAGE ON SCHEMA s TO old; GRANT SELECT ON s.t TO old")
	s := &story{bed: b, Cluster: b.cluster()}
	const sls = `  databases: {d: }
  groups: {old: , new: }
  users:
    ann:
      member_of:
        - old
        - %s
    bob: %s
  grants:
    reads: {to: [%s], database: d, schemas: s, objects: [%s], privileges: {schema: usage, tables: select}}
    %s
`
	s.release("one", fmt.Sprintf(sls, "new", "", "old, new", "t", ""))
	first := []string{
		"ann, released:8:one, released:11:one = released:8:one",
		"ann, adopted:7:one, adopted:11:one = adopted:7:one",
		"stray, not in the pillar:0:, adopted:11:one = not in the pillar:0:",
	}
	wantLines(t, "at first", s.origins("s.t"), first...)

	s.release("two", fmt.Sprintf(sls, "new", "{member_of: new}", "old, new", "t, u", ""))
	wantLines(t, "with a member more", s.origins("s.t"), slices.Insert(slices.Clone(first), 2, "bob, released:9:two, released:11:one = released:9:two")...)
	wantLines(t, "the table that was added", s.origins("s.u")[1:2], "ann, adopted:7:one, released:11:two = released:11:two")

	s.release("three", fmt.Sprintf(sls, "new: {expires: 2999-01-01}", "", "old, new", "t", "part: {to: bob, database: d, schemas: s, objects: t, columns: b, access: read}"))
	wantLines(t, "with other terms", s.origins("s.t")[:3], "ann, released:8:three, released:11:one = released:8:three", first[1], "bob, released:12:three = released:12:three")

	s.release("four", fmt.Sprintf(sls, "new", "{member_of: new}", "old, new", "t", ""))
	b.SQL("d", "GRANT SELECT ON s.u TO new")
	wantLines(t, "put back, and granted by hand", s.origins("s.u")[1:], "bob, released:9:four, not in the pillar:0: = not in the pillar:0:")

	s.History = nil
	wantLines(t, "with no history", s.origins("s.t")[1:2], "ann, declared:7:, declared:11: = declared:7:")
}

func TestAGrantIsCreditedOnlyWithWhatThePlannerGives(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE DATABASE d")
	b.SQL("d", `CREATE SCHEMA s; SET search_path = s; CREATE TABLE a(id serial, n int GENERATED ALWAYS AS IDENTITY); CREATE TABLE b(id serial);
		CREATE TABLE pay(id serial) PARTITION BY LIST (id); CREATE TABLE pay_1 PARTITION OF pay DEFAULT;
		CREATE TABLE rls(id int) PARTITION BY LIST (id); CREATE TABLE rls_1 PARTITION OF rls DEFAULT; ALTER TABLE rls ENABLE ROW LEVEL SECURITY`)
	s := &story{bed: b, Cluster: b.cluster()}
	s.release("one", `  databases: {d: }
  users: {ann: , bob: , dump: {bypassrls: true}}
  grants:
    most: {to: [ann, dump], database: d, schemas: s, except: s.pay, access: read}
    one: {to: bob, database: d, schemas: s, objects: s.a, access: write}`)
	b.SQL("d", "GRANT SELECT ON s.pay_1, s.pay_id_seq, s.rls_1 TO ann; GRANT USAGE ON s.b_id_seq, s.a_n_seq TO bob")
	const (
		byHand = ", not in the pillar:0: = not in the pillar:0:"
		most   = ", released:5:one = released:5:one"
	)
	wantLines(t, "a partition of an excepted table", s.origins("s.pay_1"), "ann"+byHand)
	wantLines(t, "its sequence", s.origins("s.pay_id_seq"), "ann"+byHand)
	wantLines(t, "a partition, and its parent with row security", s.origins("s.rls_1"), "ann"+byHand, "ann"+most, "dump"+most, "dump"+most)
	wantLines(t, "the serial of a named table", s.originsOf("USAGE", "s.a_id_seq"), "bob, released:6:one = released:6:one")
	wantLines(t, "its identity", s.originsOf("USAGE", "s.a_n_seq"), "bob"+byHand)
	wantLines(t, "the serial of another table", s.originsOf("USAGE", "s.b_id_seq"), "bob"+byHand)

	var got []string
	for r := range s.Review(t.Context()).Rows {
		if r.Kind == protocol.RowAccess && r.Role == "ann" {
			got = append(got, fmt.Sprint(r.Tables, " ", r.Origin.Status))
		}
	}
	wantLines(t, "the report", got, "[a b rls] released", "[pay_1 rls_1] not in the pillar")
}

func TestAReviewByALesserRoleSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	(&story{bed: b, Cluster: b.cluster()}).release("one", "  users: {ann: }")
	b.SQL("postgres", "CREATE DATABASE closed; REVOKE CONNECT ON DATABASE closed FROM PUBLIC")
	engine, err := agent.NewEngine(b.DSN("postgres")+" user=ann", "c")
	if err != nil {
		t.Fatal(err)
	}
	b.SQL("postgres", "CREATE ROLE aaron")
	review := access.Cluster{Read: engine.ReadCatalog}.Review(t.Context())
	if len(review.Errors) != 2 || !strings.Contains(review.Errors[0], "the ledger is not read") || !strings.Contains(review.Errors[1], `reading database "closed"`) {
		t.Errorf("the errors are %q", review.Errors)
	}
	if row := slices.Collect(review.Rows)[0]; row.Role != "aaron" || row.Standing != "unknown" || row.Password != "unknown" {
		t.Errorf("the first row is %+v", row)
	}
}

func TestLeasesAndLocksComeFromTheLedger(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE DATABASE d")
	b.SQL("d", "CREATE TABLE public.t ()")
	s := &story{bed: b, Cluster: b.cluster()}
	s.orders = states.Orders{
		Leases: []states.Lease{
			{User: "ann", Role: "readers", By: "kim", Approvers: []string{"sam"}, Since: s.Now, Expires: s.Now.Add(time.Hour)},
			{User: "cat", Role: "readers", By: "kim", Since: s.Now.Add(-time.Hour), Expires: s.Now.Add(-time.Minute)},
		},
		Locks: []states.Lock{{User: "bob", By: "sol", Since: s.Now}, {User: "cat", By: "sol", Since: s.Now, Lifted: true}},
	}
	s.release("one", `  databases: {d: }
  groups: {readers: }
  users: {ann: , bob: {member_of: {readers: {expires: 2999-01-01}}}, cat: }
  grants: {reads: {to: readers, database: d, schemas: public, access: read}}`)
	wantLines(t, "the paths", s.origins("public.t"), "ann, leased:0:, released:5:one = leased:0:")
	var got []string
	for r := range s.Review(t.Context()).Rows {
		if r.Kind == protocol.RowLock || !r.Expires.IsZero() {
			got = append(got, fmt.Sprint(r.Kind, " ", r.Role, " ", r.By, cmp.Or(r.Origin, &protocol.Origin{}).Approvers))
		}
	}
	wantLines(t, "the rows", got, "membership ann [sam]", "membership bob []", "access ann [sam]", "lock bob sol[]", "lease ann kim[sam]", "expiry bob []")
}
