package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// lookUpTimeout limits the wait if all nodes hang. The lock is then recorded with no check.
const lookUpTimeout = 5 * time.Second

// CheckLock refuses a request that Lock cannot take.
func CheckLock(request protocol.OrderRequest) error {
	if request.User == "" {
		return errors.New("name the user to lock")
	}
	return nil
}

// Lock stops a user's logins on a cluster, and ends its sessions. It needs no approval.
func (s *Service) Lock(ctx context.Context, o Order) protocol.OrderOutcome {
	if o.Cluster.Mode == states.Observe {
		return Refused(release.ErrObserved)
	}
	if err := kindOf(ctx, o.User, s.desired(o.Cluster.Name), s.Agents.Nodes(o.Cluster.Name)).Refusal(o.User); err != nil {
		return Refused(err)
	}
	return s.recordAndSend(ctx, o.event(audit.Locked), o.User, states.Orders{}, o.lock(false))
}

func (o Order) lock(lifted bool) builder {
	return func(_, since time.Time) states.Orders {
		return states.Orders{Locks: []states.Lock{{User: o.User, Reason: o.Reason, By: o.Operator.String(), Since: since, Lifted: lifted}}}
	}
}

// desired is that of the current release. It is empty until that is loaded.
func (s *Service) desired(cluster string) states.Desired {
	if current := s.Releases.Loaded(cluster); current != nil {
		return current.Desired
	}
	return states.Desired{}
}

// kindOf goes by the pillar for a role that it manages, and otherwise asks the nodes. One that takes it for a user is enough.
func kindOf(ctx context.Context, name string, desired states.Desired, nodes agents.Nodes) (kind protocol.RoleKind) {
	switch role, declared := desired.Roles[name]; {
	case !declared:
	case !role.Login && role.Ensure != states.Unmanaged:
		return protocol.KindGroup
	case role.Login:
		return protocol.KindUser
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	answers := make(chan protocol.RoleKind, len(nodes))
	for _, n := range nodes {
		go func() {
			answer, _ := n.LookUpRole(ctx, name) // The order itself reports a node that is silent.
			answers <- answer
		}()
	}
	for range nodes {
		switch answer := <-answers; answer {
		case protocol.KindUser, protocol.KindProtected:
			return answer
		case protocol.KindGroup:
			kind = answer
		default:
		}
	}
	return kind
}

// CheckUnlock refuses a request that Unlock cannot take.
func CheckUnlock(request protocol.OrderRequest) error {
	if strings.TrimSpace(request.Reason) == "" {
		return errors.New("an unlock needs a reason")
	}
	return nil
}

// Unlock lifts a lock, which may be only in the leader's ledger. Nobody lifts their own.
func (s *Service) Unlock(ctx context.Context, o Order) protocol.OrderOutcome {
	nodes, seen := s.probe(ctx, o.Cluster.Name)
	desired, locked := s.desired(o.Cluster.Name), seen.Locked()
	old := desired.Roles[o.User].RenamedFrom
	stillLocked := fmt.Sprintf("it is locked under its earlier name; run `pgpillar access unlock %s %s` to lift that", o.Cluster.Name, old)
	switch {
	case slices.Contains(locked, o.User):
	case slices.Contains(locked, old):
		return Refused(errors.New(stillLocked))
	default:
		return notFound(nodes, "the user is not locked")
	}
	event, logins := o.event(audit.Unlocked), desired.WithLogins(namesOf(o.User, desired))
	if slices.ContainsFunc(logins, func(name string) bool { return strings.EqualFold(name, o.Operator.Name) }) {
		err := fmt.Errorf("%q is your own role; ask another operator to unlock it", o.User)
		event.Data.Outcome, event.Data.Message = audit.Refused, err.Error()
		s.Book.trail.RecordOrLog(ctx, event)
		return Refused(err)
	}
	outcome := s.recordAndSend(ctx, event, o.User, seen, o.lock(true))
	if outcome.State == protocol.OrderDone && slices.Contains(locked, old) {
		return waiting(stillLocked)
	}
	for _, hold := range seen.ActiveAt(time.Now()).Holds {
		if outcome.State == protocol.OrderDone && hold.Address.Type == states.TypeUser && slices.Contains(logins, hold.Address.Name) {
			return waiting(hold.Address.String() + " is held; run `pgpillar unhold` to end the hold")
		}
	}
	return outcome
}

// namesOf adds the name that the user is renamed from, or to.
func namesOf(user string, desired states.Desired) []string {
	names := []string{user}
	for name, role := range desired.Roles {
		if role.RenamedFrom != "" && (name == user || role.RenamedFrom == user) {
			names = append(names, name, role.RenamedFrom)
		}
	}
	return states.Union(names)
}
