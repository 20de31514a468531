package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// promise is what an order, or the end of a lease, means for an access until the next one.
type promise struct {
	access
	allowed bool
	// until is zero for the last.
	from, until time.Time
	// firm is a lock or a revoke that said done. Every node has replayed it, so no failover can lose it.
	firm bool
}

func promises(orders []order) (all []promise) {
	for i, o := range orders {
		p := promise{access: o.access, allowed: o.gives(), from: o.answered, firm: !o.gives() && o.outcome.State == protocol.OrderDone}
		if next := slices.IndexFunc(orders[i+1:], func(other order) bool { return other.access == o.access }); next >= 0 {
			p.until = orders[i+1+next].began
		}
		if lease := o.outcome.Lease; o.kind == audit.Leased && (p.until.IsZero() || lease.Expires.Before(p.until)) {
			all = append(all, promise{access: o.access, allowed: true, from: p.from, until: lease.Expires})
			p.allowed, p.from = false, lease.Expires
		}
		all = append(all, p)
	}
	return all
}

// broken finds the first sample against a promise. Unless that is firm, each leader may come to keep it, and must then go on to.
func (p promise) broken(samples []sample) error {
	keptOn := 0
	for _, s := range samples {
		switch {
		case s.began.Before(p.from), !p.until.IsZero() && s.ended.After(p.until):
		case s.allowed[p.access] == p.allowed:
			keptOn = s.timeline
		case p.firm, s.timeline == keptOn:
			return fmt.Errorf("%s should be %s since %s, and at %s the leader of timeline %d has it %s",
				p.access, verdict(p.allowed), p.from.UTC().Format(clock), s.began.UTC().Format(clock), s.timeline, verdict(!p.allowed))
		}
	}
	return nil
}

// checkOrders holds that no order was undone, and that each has its events.
func (w *world) checkOrders() {
	for _, a := range accesses() {
		w.must(w.watcher.await(a, w.operator.allows(a), time.Now()))
	}
	orders, samples := w.operator.given(), w.watcher.taken()
	for _, p := range promises(orders) {
		if err := p.broken(samples); err != nil {
			w.t.Error(err)
		}
	}
	lasting := w.lasting(samples)
	w.await(time.Second, func() (err error) {
		events := w.trail()
		for _, a := range accesses() {
			err = errors.Join(err, unexplained(a, lasting, events))
		}
		return errors.Join(err, unrecordedOrders(orders, events))
	})

	answers := map[string]int{}
	for _, o := range orders {
		answers[fmt.Sprintf("%s, %s", o.kind, o.outcome.State)]++
	}
	w.t.Logf("checked %d orders against %d samples of the leaders", len(orders), len(samples))
	for _, answer := range slices.Sorted(maps.Keys(answers)) {
		w.t.Logf("    %3d %s", answers[answer], answer)
	}
}

func unrecordedOrders(orders []order, events []audit.Event) (err error) {
	for _, o := range orders {
		if !slices.ContainsFunc(events, func(e audit.Event) bool {
			return e.Type == o.kind && e.Subject == "user."+o.user && e.Data.Reason == o.reason && e.Data.Outcome == audit.Succeeded
		}) {
			err = errors.Join(err, fmt.Errorf("no event %s for %s of %s", o.kind, o.reason, o.began.UTC().Format(clock)))
		}
	}
	return err
}

// forksSQL gives the position at which each earlier timeline was left.
const forksSQL = `SELECT field[1]::int, (field[2]::pg_lsn - '0/0')::bigint FROM regexp_matches(
	pg_read_file('pg_wal/' || left(pg_walfile_name(pg_current_wal_lsn()), 8) || '.history', 0, 1000000, true), '^(\d+)\t(\S+)', 'gn') field`

// lasting leaves out the samples that may show what a failover has lost, together with its events.
func (w *world) lasting(samples []sample) []sample {
	type fork struct {
		Timeline int
		Position int64
	}
	forks, err := rows(w, w.leader(), pgx.RowToStructByPos[fork], forksSQL)
	w.must(err)
	last := samples[len(samples)-1].timeline
	return slices.DeleteFunc(slices.Clone(samples), func(s sample) bool {
		return s.timeline != last && !slices.ContainsFunc(forks, func(f fork) bool { return f.Timeline == s.timeline && s.position <= f.Position })
	})
}

// unexplained wants a statement's event for each change of an access, from between the changes before and after it.
func unexplained(a access, samples []sample, events []audit.Event) (err error) {
	// edges has the last sample before each change, between the first and the last of all.
	edges := []sample{samples[0]}
	for i, s := range samples[1:] {
		if s.allowed[a] != samples[i].allowed[a] {
			edges = append(edges, samples[i])
		}
	}
	edges = append(edges, samples[len(samples)-1])
	used := map[string]bool{}
	for i := 1; i < len(edges)-1; i++ {
		sql := a.statement(!edges[i].allowed[a])
		at := slices.IndexFunc(events, func(e audit.Event) bool {
			return e.Type == audit.StatementExecuted && e.Data.Outcome == audit.Succeeded && strings.HasPrefix(e.Data.SQL, sql) &&
				!used[e.ID] && e.Time.After(edges[i-1].began) && e.Time.Before(edges[i+1].ended)
		})
		if at < 0 {
			err = errors.Join(err, fmt.Errorf("no event for %s, which came after %s", sql, edges[i].began.UTC().Format(clock)))
		} else {
			used[events[at].ID] = true
		}
	}
	return err
}

func second(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }

// samplesOf gives one for each second from 1: + is allowed, - is refused, and | is a failover, which takes no time.
func samplesOf(a access, history string) (samples []sample) {
	for timeline, marks := range strings.Split(history, "|") {
		for _, mark := range marks {
			at := second(len(samples) + 1)
			samples = append(samples, sample{began: at, ended: at.Add(poll), timeline: timeline + 1, allowed: map[access]bool{a: mark == '+'}})
		}
	}
	return samples
}

func TestABrokenPromiseIsFound(t *testing.T) {
	kim := access{user: "kim"}
	lock := func(state protocol.OrderState) order {
		return order{access: kim, kind: audit.Locked, answered: second(2), outcome: protocol.OrderOutcome{State: state}}
	}
	unlock := order{access: kim, kind: audit.Unlocked, began: second(4), answered: second(5)}
	lease := order{access: kim, kind: audit.Leased, answered: second(1), outcome: protocol.OrderOutcome{Lease: &states.Lease{Expires: second(3)}}}
	for name, c := range map[string]struct {
		orders  []order
		history string
		broken  bool
	}{
		"a lock holds until the unlock":    {[]order{lock(protocol.OrderDone), unlock}, "+--++", false},
		"a lock is late for its done":      {[]order{lock(protocol.OrderDone)}, "++-", true},
		"a failover loses a done lock":     {[]order{lock(protocol.OrderDone)}, "+-|+-", true},
		"a failover loses a failed lock":   {[]order{lock(protocol.OrderFailed)}, "++-|+-", false},
		"a leader undoes a failed lock":    {[]order{lock(protocol.OrderFailed)}, "+-+-", true},
		"a leader undoes an unlock":        {[]order{lock(protocol.OrderDone), unlock}, "+--++-", true},
		"a lease ends":                     {[]order{lease}, "+++-|+-", false},
		"a lease ends early":               {[]order{lease}, "+--", true},
		"a lease comes back after its end": {[]order{lease}, "++-+", true},
	} {
		var err error
		for _, p := range promises(c.orders) {
			err = errors.Join(err, p.broken(samplesOf(kim, c.history)))
		}
		if (err != nil) != c.broken {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAChangeWithNoEventIsFound(t *testing.T) {
	kim := access{user: "kim"}
	var events []audit.Event
	for i, gives := range []bool{false, true, false} {
		event := audit.New(audit.MasterSource, audit.StatementExecuted, "user.kim", audit.Data{Outcome: audit.Succeeded, SQL: kim.statement(gives)})
		event.Time = second(i + 2)
		events = append(events, event)
	}
	samples := samplesOf(kim, "+-+-")
	if err := unexplained(kim, samples, events); err != nil {
		t.Error(err)
	}
	for i := range events {
		if unexplained(kim, samples, slices.Concat(events[:i], events[i+1:])) == nil {
			t.Errorf("event %d is not missed", i)
		}
	}
}
