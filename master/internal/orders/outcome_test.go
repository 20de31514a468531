package orders

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

func TestAnOrderIsDoneOnlyIfEveryNodeConfirmsIt(t *testing.T) {
	well, away, broken := answer{node: "a"}, answer{node: "b", err: fmt.Errorf("b: %w", wire.ErrNoAnswer)}, answer{node: "c", err: errors.New("no")}
	with := func(o protocol.OrderResult) answer { return answer{node: "d", OrderResult: o} }
	missing, held := with(protocol.OrderResult{Missing: []string{"kim"}}), with(protocol.OrderResult{Held: "an apply is running"})
	for _, c := range []struct {
		kind    audit.Type
		answers []answer
		want    string
	}{
		{audit.Locked, []answer{well, well}, "done []"},
		{audit.Locked, []answer{well, with(protocol.OrderResult{Note: "the disk is full"})}, "done [d: the disk is full]"},
		{audit.Locked, []answer{well, away}, "unreachable [b: not connected]"},
		{audit.Locked, []answer{broken, away}, "failed [c: no b: not connected]"},
		{audit.Locked, []answer{missing, well}, "done []"},
		{audit.Locked, []answer{missing}, "nothing to do [there is no such role; the lock is recorded, and applies if the role is created]"},
		{audit.Leased, []answer{held}, "waiting [it is recorded, but cannot take effect yet: an apply is running]"},
		{audit.Resumed, []answer{held}, "done []"},
	} {
		if outcome := outcomeOf(c.kind, "kim", c.answers); fmt.Sprint(outcome.State, " ", outcome.Details) != c.want {
			t.Errorf("%s with %+v: got %+v, want %s", c.kind, c.answers, outcome, c.want)
		}
	}
}

func TestALeaseGivesWayToOrdersThatCameWhileItWasJudged(t *testing.T) {
	asked := protocol.LeaseRequest{User: "kim", Role: "rw", Since: time.Now()}
	approved := asked
	approved.Approval = &protocol.Approval{}
	for name, c := range map[string]struct {
		wanted protocol.LeaseRequest
		record record
		stands bool
	}{
		"nothing came":      {asked, record{}, true},
		"it is still filed": {approved, record{Requests: []protocol.LeaseRequest{asked}}, true},
		"it was withdrawn":  {approved, record{}, false},
		"a lock came":       {asked, record{Orders: states.Orders{Locks: []states.Lock{{User: "kim"}}}}, false},
		"a suspension came": {asked, record{Orders: states.Orders{Suspension: states.Suspension{Active: true}}}, false},
	} {
		if err := stillWanted(c.wanted, c.record); (err == nil) != c.stands {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
