package protocol

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

// Approval is who must agree to a change, and who has.
type Approval struct {
	// Content identifies what is approved, and changes whenever that does. It is
	// empty for a revision that is not the latest commit.
	Content string `json:"content,omitempty"`
	// Changes name what differs in the pillar, which a plan does not always show.
	Changes []string `json:"changes,omitempty"`
	// Authors cannot approve. They are not known for a revision that is not the latest commit.
	Authors []string `json:"authors"`
	// Unattributed are the commits whose authors could not be verified.
	Unattributed []Unattributed `json:"unattributed,omitempty"`
	Seats        []Seat         `json:"seats"`
	// Ignored says why approvals on the forge do not count, where their account is not the one that fleet.yaml means.
	Ignored []string `json:"ignored,omitempty"`
	// Rejections hold the change back until it changes, or until those who gave them approve.
	Rejections []Rejection `json:"rejections,omitempty"`
	// EarlierRejections are those of other versions of the team's change since its last release. They hold nothing back.
	EarlierRejections []Rejection `json:"earlier_rejections,omitempty"`
}

// Rejection is an approver's no.
type Rejection struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// PendingChange is a part of the latest commit that is approved and released on its own.
type PendingChange struct {
	// Team is empty for the platform's resources.
	Team string `json:"team"`
	// Content is that of Approval, which is nil if the change needs none.
	Content  string    `json:"content"`
	Approval *Approval `json:"approval,omitempty"`
	// State is pending if nothing holds the change back, and otherwise Problems says what does.
	State    State    `json:"state"`
	Problems []string `json:"problems,omitempty"`
	// Revocation says that it only takes access away.
	Revocation bool `json:"revocation,omitempty"`
	// With names the teams without whose changes it cannot be released.
	With      []string       `json:"with,omitempty"`
	Resources []string       `json:"resources"`
	Files     []string       `json:"files,omitempty"`
	Commits   []audit.Commit `json:"commits,omitempty"`
	// AccessChanges are those of this change and of the ones that it goes With. Only a plan has them.
	AccessChanges []AccessChange `json:"access_changes,omitempty"`
}

// Unattributed is a commit that someone must vouch for.
type Unattributed struct {
	Commit string `json:"commit"`
	Why    string `json:"why"`
}

// Seat is one approval that a change needs.
type Seat struct {
	// Name is an approver group, or "champion of TEAM".
	Name string `json:"name"`
	// Eligible are those who may fill it.
	Eligible []string `json:"eligible"`
	// FilledBy is empty while the seat is open. It has several names if they approved a commit each.
	FilledBy []string `json:"filled_by,omitempty"`
}

// String is the seat, and who fills it or may.
func (s Seat) String() string {
	switch {
	case len(s.FilledBy) > 0:
		return s.Name + " (approved by " + strings.Join(s.FilledBy, " and ") + ")"
	case len(s.Eligible) == 0:
		return s.Name + " (nobody is eligible)"
	}
	return s.Name + " (" + strings.Join(s.Eligible, " or ") + ")"
}

// Granted tells whether the change may go ahead.
func (a *Approval) Granted() bool {
	return len(a.Unattributed)+len(a.Rejections) == 0 && !slices.ContainsFunc(a.Seats, func(s Seat) bool { return len(s.FilledBy) == 0 })
}

// OpenSeats are those that nobody fills yet. It is safe on nil.
func (a *Approval) OpenSeats() (open []Seat) {
	if a != nil {
		open = slices.DeleteFunc(slices.Clone(a.Seats), func(s Seat) bool { return len(s.FilledBy) > 0 })
	}
	return open
}

// Needs has the open seats as text.
func (a *Approval) Needs() (open []string) {
	for _, seat := range a.OpenSeats() {
		open = append(open, seat.String())
	}
	return open
}

// WaitsFor tells whether a person may fill an open seat, and has not answered yet.
func (a *Approval) WaitsFor(person string) bool {
	return slices.ContainsFunc(a.OpenSeats(), func(s Seat) bool { return slices.Contains(s.Eligible, person) }) &&
		!slices.ContainsFunc(a.Seats, func(s Seat) bool { return slices.Contains(s.FilledBy, person) }) && len(a.Rejections) == 0
}

// PendingRules is a change to fleet.yaml, the policies or the signing keys that waits to be accepted.
type PendingRules struct {
	Commit string `json:"commit"`
	// Diff is against the accepted rules, in the unified format.
	Diff     string   `json:"diff"`
	Approval Approval `json:"approval"`
	// Warnings are about seats in the new rules that may stay empty.
	Warnings []string `json:"warnings,omitempty"`
}

// ApproveRequest is an operator's signed approval.
type ApproveRequest struct {
	// Cluster is empty for an approval of the rules.
	Cluster string `json:"cluster,omitempty"`
	Content string `json:"content"`
	Reason  string `json:"reason,omitempty"`
	// Reject turns it into a rejection, which needs a reason and has no signature.
	Reject bool `json:"reject,omitempty"`
	// Certificate is DER, and Signature is its key's ECDSA signature of Digest.
	Certificate []byte `json:"certificate"`
	Signature   []byte `json:"signature"`
}

// Digest is what the operator signs.
func (r ApproveRequest) Digest() []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "pgpillar approval v1\n%s\n%s\n", r.Cluster, r.Content))
	return sum[:]
}
