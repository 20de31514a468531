package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Refused is the outcome of an order that was not recorded.
func Refused(err error) wire.OrderOutcome {
	if release.IsBlocked(err) {
		return wire.OrderOutcome{State: wire.OrderBlocked, Details: release.Lines(err)}
	}
	return wire.OrderOutcome{State: wire.OrderRefused, Details: release.Lines(err)}
}

func idle(why string) wire.OrderOutcome {
	return wire.OrderOutcome{State: wire.OrderIdle, Details: []string{why}}
}

func waiting(why string) wire.OrderOutcome {
	return wire.OrderOutcome{State: wire.OrderWaiting, Details: []string{"it is recorded, and takes effect once this is over: " + why}}
}

// notFound is for an order that is to be lifted. Only the leader can say that there is none, since some are in its ledger alone.
func notFound(nodes agents.Nodes, why string) wire.OrderOutcome {
	if _, err := nodes.Primary(); err != nil && len(nodes) > 0 {
		return Refused(fmt.Errorf("the master has no such order, and the leader's ledger cannot be asked; try again later: %w", err))
	}
	return idle(why)
}

// answer is what one node says to an order.
type answer struct {
	wire.Obedience
	node string
	err  error
}

// outcomeOf is done only if every node has confirmed the order.
func outcomeOf(kind audit.Type, user string, answers []answer) wire.OrderOutcome {
	outcome := wire.OrderOutcome{State: wire.OrderDone}
	for _, a := range answers {
		detail := a.Note
		switch {
		case a.err == nil:
		case errors.Is(a.err, wire.ErrNoAnswer):
			outcome.State, detail = worse(outcome.State, wire.OrderUnreachable), wire.ErrNoAnswer.Error()
		case errors.Is(a.err, wire.ErrLost), errors.Is(a.err, context.DeadlineExceeded):
			outcome.State, detail = worse(outcome.State, wire.OrderUnreachable), a.err.Error()
		default:
			outcome.State, detail = wire.OrderFailed, a.err.Error()
		}
		if detail != "" {
			outcome.Details = append(outcome.Details, a.node+": "+detail)
		}
	}
	held := slices.IndexFunc(answers, func(a answer) bool { return a.Held != "" })
	switch {
	case held >= 0 && (kind == audit.Unlocked || kind == audit.Leased):
		return waiting(answers[held].Held)
	case kind != audit.Locked:
	case slices.ContainsFunc(answers, func(a answer) bool { return slices.Contains(a.Protected, user) }):
		return wire.OrderOutcome{State: wire.OrderFailed, Details: []string{wire.KindProtected.Refusal(user).Error()}}
	case outcome.State == wire.OrderDone && !slices.ContainsFunc(answers, func(a answer) bool { return !slices.Contains(a.Missing, user) }):
		return idle("there is no such role; the lock is recorded, and holds if one is created")
	}
	return outcome
}

func worse(state, other wire.OrderState) wire.OrderState {
	if state == wire.OrderFailed {
		return state
	}
	return other
}

// withDetail adds a detail to an order that is done.
func withDetail(outcome wire.OrderOutcome, detail string) wire.OrderOutcome {
	if outcome.State == wire.OrderDone {
		outcome.Details = slices.Insert(outcome.Details, 0, detail)
	}
	return outcome
}
