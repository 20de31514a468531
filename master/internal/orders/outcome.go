package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Refused is the outcome of an order that was not recorded.
func Refused(err error) protocol.OrderOutcome {
	if release.IsBlocked(err) {
		return protocol.OrderOutcome{State: protocol.OrderBlocked, Details: release.Lines(err)}
	}
	return protocol.OrderOutcome{State: protocol.OrderRefused, Details: release.Lines(err)}
}

func idle(why string) protocol.OrderOutcome {
	return protocol.OrderOutcome{State: protocol.OrderIdle, Details: []string{why}}
}

func waiting(why string) protocol.OrderOutcome {
	return protocol.OrderOutcome{State: protocol.OrderWaiting, Details: []string{"it is recorded, but cannot take effect yet: " + why}}
}

// notFound is for an order that is to be lifted. Only the leader can say that there is none, since some are in its ledger alone.
func notFound(nodes agents.Nodes, why string) protocol.OrderOutcome {
	if _, err := nodes.Primary(); err != nil && len(nodes) > 0 {
		return Refused(fmt.Errorf("the master has no such order, and the leader's ledger cannot be asked; try again later: %w", err))
	}
	return idle(why)
}

// answer is what one node says to an order.
type answer struct {
	protocol.OrderResult
	node string
	err  error
}

// outcomeOf is done only if every node has confirmed the order.
func outcomeOf(kind audit.Type, user string, answers []answer) protocol.OrderOutcome {
	outcome := protocol.OrderOutcome{State: protocol.OrderDone}
	for _, a := range answers {
		detail := a.Note
		switch {
		case a.err == nil:
		case errors.Is(a.err, wire.ErrNoAnswer):
			outcome.State, detail = worse(outcome.State, protocol.OrderUnreachable), wire.ErrNoAnswer.Error()
		case errors.Is(a.err, wire.ErrLost), errors.Is(a.err, context.DeadlineExceeded):
			outcome.State, detail = worse(outcome.State, protocol.OrderUnreachable), a.err.Error()
		default:
			outcome.State, detail = protocol.OrderFailed, a.err.Error()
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
		return protocol.OrderOutcome{State: protocol.OrderFailed, Details: []string{protocol.KindProtected.Refusal(user).Error()}}
	case outcome.State == protocol.OrderDone && !slices.ContainsFunc(answers, func(a answer) bool { return !slices.Contains(a.Missing, user) }):
		return idle("there is no such role; the lock is recorded, and applies if the role is created")
	}
	return outcome
}

func worse(state, other protocol.OrderState) protocol.OrderState {
	if state == protocol.OrderFailed {
		return state
	}
	return other
}

// withDetail adds a detail to an order that is done.
func withDetail(outcome protocol.OrderOutcome, detail string) protocol.OrderOutcome {
	if outcome.State == protocol.OrderDone {
		outcome.Details = slices.Insert(outcome.Details, 0, detail)
	}
	return outcome
}
