// Package rotation changes generated passwords in steps, so that clients always have one that works.
// Next decides each step, and a Driver carries it out. All state is in Vault and on the nodes,
// so any master can take over at any point.
package rotation

import (
	"errors"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar/secrets"
)

// Observed answers questions about a cluster. Some answers take time, so Next asks only for those that it needs.
// Each error says what the rotation waits for.
type Observed interface {
	NotSuspended() error
	// NotShared is nil unless another user has the same secret, and would be refused until its own release followed.
	NotShared(user string) error
	// Applied is nil if the leader has the role as the release asks.
	Applied(role string) error
	// Replicated is nil if every other node has replayed the release.
	Replicated() error
	// Admitted is nil if pg_hba, on every node, admits the user's login to wherever it admits from.
	Admitted(user, from, to string) error
	NoSessions(role string) error
	// WithLogins adds the logins of those users that have overlap.
	WithLogins(users []string) []string
}

// Move is one step of a rotation.
type Move struct {
	// Begin, if set, is the login that gets a new password. The other fields are then zero.
	Begin string
	// Publish gives clients the pending password. Behind then says that a replica may still have the old one.
	Publish, Behind bool
	// CutOff lists the logins whose present sessions must end, and Retired those whose old password no longer works.
	CutOff, Retired []string
	// To is the step that is stored last.
	To secrets.RotationStep
}

// Next returns the next move of a rotation that is due, or what it waits for. It changes nothing.
func Next(r release.Rotation, cluster Observed) (Move, error) {
	// A password that has replaced the published one must be published, or a suspension would be an outage.
	if err := cluster.NotSuspended(); err != nil && (r.Step != secrets.RotationPending || r.To != r.Login) {
		return Move{}, err
	}
	switch {
	case r.Overtaken() && !r.Urgent:
		return Move{To: secrets.RotationDone}, nil
	case r.Step == secrets.RotationDone, r.Overtaken():
		return begin(r, cluster)
	case r.Step == secrets.RotationPending:
		return publish(r, cluster)
	case r.Step == secrets.RotationClosing:
		return finish(r, cluster)
	}
	if err := cluster.Admitted(r.User, r.Progress().Old, r.Login); err != nil {
		return Move{}, err
	}
	return Move{To: secrets.RotationClosing}, cluster.NoSessions(r.Progress().Old)
}

// begin also waits for the replicas if there is no overlap, since clients are then refused from the apply until the publication.
func begin(r release.Rotation, cluster Observed) (Move, error) {
	next := r.Next()
	if r.Urgent {
		next = urgentLogin(r, cluster)
	}
	err := cluster.NotShared(r.User)
	if err == nil {
		err = cluster.Applied(next)
	}
	if err == nil && next == r.Login && !r.Urgent {
		err = cluster.Replicated()
	}
	return Move{Begin: next}, err
}

func publish(r release.Rotation, cluster Observed) (Move, error) {
	move, overlaps := Move{Publish: true, Behind: true, To: secrets.RotationClosing}, r.From != r.To && !r.Urgent
	if !r.IsPublished() {
		if err := cluster.Applied(r.To); err != nil {
			return Move{}, err
		}
		err := cluster.Replicated()
		if err != nil && overlaps {
			return Move{}, err
		}
		move.Behind = err != nil
		if r.To != r.Login {
			if err := cluster.Admitted(r.User, r.Login, r.To); err != nil {
				return publishRefused(r, err)
			}
		}
	}
	if overlaps {
		move.To = secrets.RotationDraining
	}
	if r.Urgent {
		move.CutOff = allLogins(r, cluster)
	}
	return move, nil
}

func finish(r release.Rotation, cluster Observed) (Move, error) {
	isLive := func(login string) bool { return login == r.Login }
	move := Move{To: secrets.RotationDone, Retired: slices.DeleteFunc(append([]string{r.Progress().Old}, r.Abandoned...), isLive)}
	for _, old := range move.Retired {
		// Vault may have named a login that this server never had, which is no reason to wait.
		if err := cluster.Applied(old); err != nil && (r.Overlap || !errors.As(err, new(unplannable))) {
			return Move{}, err
		}
	}
	if !r.Urgent {
		return move, nil
	}
	// A replica that lags still takes the old password, so sessions that ended sooner could just come back.
	if err := cluster.Replicated(); err != nil && !errors.As(err, new(unreachable)) {
		return Move{}, err
	}
	move.CutOff = slices.DeleteFunc(allLogins(r, cluster), isLive)
	if r.Behind && r.From == r.To {
		move.CutOff = append(move.CutOff, r.Login)
	}
	return move, nil
}

func allLogins(r release.Rotation, cluster Observed) []string {
	return cluster.WithLogins(append([]string{r.User, r.From, r.To}, r.Abandoned...))
}

// unplannable is a problem that the planner has with a role.
type unplannable struct{ error }

// unreachable is the name of a node.
type unreachable string

func (u unreachable) Error() string {
	return string(u) + " cannot be reached; if it is gone for good, remove it with `pgpillar key delete`"
}
