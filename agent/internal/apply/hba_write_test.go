package apply_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/patroni"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// sharedList stands in for Patroni, to cause what a real one cannot be made to do on time.
type sharedList struct {
	*bed
	list          hba.List
	reads, writes int
	// next replaces the next write.
	next func(after hba.List) error
}

func (s *sharedList) ReadHBA(context.Context) (patroni.SharedHBA, error) {
	s.reads++
	return patroni.SharedHBA{List: s.list}, nil
}

func (s *sharedList) ReplaceHBA(_ context.Context, _, after hba.List) error {
	s.writes++
	if next := s.next; next != nil {
		s.next = nil
		return next(after)
	}
	s.load(after)
	return nil
}

// load puts the list, whose first two lines are the testbed's, into the DCS and the file.
func (s *sharedList) load(list hba.List) {
	s.list = list
	s.LoadHBA(list[2:]...)
}

func (s *sharedList) wantMarked(count int, outcomes ...audit.Outcome) {
	s.t.Helper()
	var got []audit.Outcome
	for _, event := range only(s.drain(), audit.StatementExecuted) {
		if strings.HasPrefix(event.Data.SQL, "-- pg_hba") {
			got = append(got, event.Data.Outcome)
		}
	}
	if len(s.list.Marked()) != count || !slices.Equal(got, outcomes) {
		s.t.Fatalf("the list is %q, and the outcomes are %v", s.list, got)
	}
}

func connecting(t *testing.T, address, method string) bundle.Release {
	return release(t, "{roles: {ro: {connects_from: [{address: "+address+", method: "+method+"}]}}}")
}

func TestAWriteToPgHBAIsSettledOrTakenBack(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	s := &sharedList{bed: b}
	s.load(hba.List{"local all postgres trust", "local replication postgres trust", "host all all all reject"})
	first := connecting(t, "10.1.0.0/16", "md5")
	match(t, "with no Patroni", "add the line `host all \\+ro 10.1.0.0/16 md5` by hand", problemsOf(b.apply(first).Problems))
	b.converge(release(t, "{}"))
	b.configure(apply.Config{SharedHBA: s})
	if b.converge(release(t, "{}")); s.reads > 0 {
		t.Error("with no connects_from, Patroni was asked")
	}
	for keys, warns := range map[string]bool{"": true, ", connects_from: [{address: 10.1.0.0/16, method: md5}]": false} {
		warnings := b.plan(release(t, "{roles: {app: {login: true"+keys+"}}}")).Warnings
		if strings.Contains(strings.Join(warnings, "\n"), "no line of pg_hba.conf admits it") != warns {
			t.Errorf("a new user with %q gives %q", keys, warnings)
		}
	}
	observing := first
	observing.Mode = states.Observe
	if result := b.apply(observing); len(result.Pending) != 1 || s.writes > 0 {
		t.Errorf("observe gives %+v", result)
	}

	// The answer is lost, and the next run finds the line.
	s.next = func(after hba.List) error { s.load(after); return errors.New("no answer") }
	match(t, "a lost answer", "not known whether", problemsOf(b.apply(first).Problems))
	s.wantMarked(1)
	b.converge(first)
	s.wantMarked(1, audit.Succeeded)

	// Somebody writes an older list over the change.
	s.next = func(hba.List) error { return nil }
	b.converge(connecting(t, "10.2.0.0/16", "md5"))
	s.wantMarked(1, audit.RolledBack, audit.Succeeded, audit.Succeeded)

	// The server cannot load the line, and the old one stays.
	bad := connecting(t, "10.3.0.0/16", "sspi")
	for range 2 {
		match(t, "a bad line", "is taken back, because the server cannot load it", problemsOf(b.apply(bad).Problems))
	}
	s.wantMarked(1, audit.RolledBack)

	// Another member cannot load a new line. It has no say over an older one.
	both := release(t, "{roles: {ro: {connects_from: [{address: 10.2.0.0/16, method: md5}, {address: 10.4.0.0/16, method: md5}]}}}")
	b.converge(both)
	var broken []states.FailedLine
	for _, line := range s.list.Marked() {
		broken = append(broken, states.FailedLine{Line: line, Why: "pg2 cannot load it"})
	}
	b.engine.RejectHBALines(broken)
	for range 2 {
		match(t, "a member's report", "10.4.0.0/16 md5` is taken back, because pg2", problemsOf(b.apply(both).Problems))
	}
	s.wantMarked(1, audit.Succeeded, audit.Succeeded)
	both.Commit = "another"
	b.converge(both)
	s.wantMarked(2, audit.Succeeded)

	// No new session opens after the write. The rollback needs none.
	s.next = func(after hba.List) error {
		kept := b.Connect("postgres")
		s.list = slices.Insert(slices.Clone(after), 0, "local all postgres reject")
		reload := func() error {
			b.WriteDataFile("pg_hba.conf", s.list.Text())
			_, err := kept.Exec(t.Context(), "SELECT pg_reload_conf()")
			return err
		}
		s.next = func(after hba.List) error { s.list = after[1:]; return reload() }
		return reload()
	}
	match(t, "a refused session", "taken back, because the agent could not open a session", problemsOf(b.apply(connecting(t, "10.5.0.0/16", "md5")).Problems))
	s.wantMarked(2, audit.RolledBack)

	b.converge(release(t, "{}"))
	s.wantMarked(0, audit.Succeeded, audit.Succeeded)
	reads := s.reads
	if b.converge(release(t, "{}")); s.reads != reads {
		t.Error("with the last line gone, Patroni is still asked")
	}
}
