package control

import (
	"context"
	"crypto/ecdsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// decision is how a change stands with its approvers, and the commits that it rests on.
type decision struct {
	*wire.Approval
	commits []approval.Commit
}

func (c *Controller) board(rules *release.Rules) approval.Board {
	board := approval.Board{Fleet: rules.Fleet}
	for _, enrolment := range c.enrolled.Get("") {
		if enrolment.Role == wire.RoleAdmin {
			board.Admins = append(board.Admins, enrolment.Identity.Name)
		}
	}
	return board
}

func (c *Controller) witness(rules *release.Rules) approval.Witness {
	return approval.Witness{Board: c.board(rules), Repository: c.Repository, Signers: rules.Signers, Forge: c.Forge, Accounts: c.pinner.accounts, Vouched: func(commit string) (authors, vouchers []string) {
		vouch, _ := c.Store.Vouches.Get(commit)
		return vouch.Authors, vouch.By
	}}
}

// decide adds the approvals that operators have given to this very content.
func (c *Controller) decide(cluster string, rules *release.Rules, change approval.Change, content string) *decision {
	consent, _ := c.Store.Consents.Get(cluster)
	for _, given := range consent.Approvals {
		enrolment, _ := c.Store.Enrolments.Get(mtls.Identity{Kind: mtls.Operator, Name: given.Operator}.String())
		if given.Content == content && given.Fingerprint == enrolment.Fingerprint {
			change.Approvers = append(change.Approvers, given.Operator)
		}
	}
	d := &decision{c.board(rules).Decide(change), change.Commits}
	d.Content = content
	return d
}

// involves tells whether someone is, or could be, an author. It is safe on nil.
func (d *decision) involves(name string) bool {
	return d != nil && slices.ContainsFunc(d.commits, func(c approval.Commit) bool {
		return slices.Contains(c.Authors, name) || slices.Contains(c.Suspects, name)
	})
}

// credit names the authors and approvers in data, and gives an event for each approval
// that came from the forge. An operator's had its event when it was given. It is safe on nil.
func (d *decision) credit(data *audit.Data) (events []audit.Event) {
	if d == nil {
		return nil
	}
	data.Authors, data.Content = d.Authors, d.Content
	for _, seat := range d.Seats {
		data.Approvers = append(data.Approvers, seat.FilledBy...)
	}
	slices.Sort(data.Approvers)
	data.Approvers = slices.Compact(data.Approvers)
	for _, commit := range d.commits {
		for _, person := range commit.Approvers {
			if slices.Contains(data.Approvers, person) {
				events = append(events, audit.New(audit.MasterSource, audit.Approved, "", audit.Data{
					Actor: person, Outcome: audit.Succeeded, Cluster: data.Cluster, Commit: commit.ID, Authors: commit.Authors, Content: d.Content, URL: commit.URL,
				}))
			}
		}
	}
	return events
}

// consentTo leaves out what was agreed to for another state.
func (c *Controller) consentTo(cluster, state string) store.Consent {
	consent, _ := c.Store.Consents.Get(cluster)
	if consent.State != state {
		consent.Approvals = nil
		consent.Overrides = slices.DeleteFunc(slices.Clone(consent.Overrides), func(o store.Override) bool { return !o.Released })
	}
	consent.State = state
	return consent
}

// voidConsent forgets what was agreed to for another state, so that it does not revive if that comes back.
func (c *Controller) voidConsent(ctx context.Context, cluster, state string) error {
	before, _ := c.Store.Consents.Get(cluster)
	if after := c.consentTo(cluster, state); len(after.Approvals) < len(before.Approvals) || len(after.Overrides) < len(before.Overrides) {
		return c.Store.Consents.Put(ctx, cluster, after)
	}
	return nil
}

// ballot is one operator's approval on its way in.
type ballot struct {
	wire.ApproveRequest
	operator mtls.Identity
}

// Approve takes an operator's signed approval and, if it is the last that was needed, applies. An error says that it was not taken.
func (c *Controller) Approve(ctx context.Context, operator mtls.Identity, request wire.ApproveRequest) ([]wire.Outcome, error) {
	vote, o := ballot{request, operator}, order{actor: operator.String(), given: time.Now()}
	if request.Cluster == rulesName {
		return nil, c.approveRules(ctx, vote)
	}
	b := c.fetch(ctx)
	if b.err != nil {
		return nil, b.err
	}
	if !slices.ContainsFunc(c.known(b.fleet), func(known fleet.Cluster) bool { return known.Name == request.Cluster }) {
		return nil, fmt.Errorf("there is no cluster %q", request.Cluster)
	}
	cluster, err := c.cluster(request.Cluster), errors.New("the approval was not taken in time")
	outcome := cluster.inTurn(ctx, func(b branch) (none wire.Outcome) {
		var r *review
		if r, err = cluster.reviewHead(ctx, b); err == nil {
			err = r.Hard()
		}
		if err != nil {
			err = c.refuse(ctx, vote, b.head.ID, err)
		} else if err = c.take(ctx, vote, vote.Cluster, b.head.ID, c.stateOf(r.Candidate), r.Approval); err == nil {
			return cluster.convergeInTurn(ctx, b, o)
		}
		return none
	})
	return []wire.Outcome{outcome}, err
}

// reviewHead is for a request that acts on the head's review.
func (c *cluster) reviewHead(ctx context.Context, b branch) (*review, error) {
	d, err := c.headDocket(ctx, b)
	if err != nil {
		return nil, err
	}
	return c.review(ctx, d, c.probe(ctx, c.name), true)
}

func (c *Controller) approveRules(ctx context.Context, vote ballot) error {
	if b := c.fetch(ctx); b.err != nil {
		return b.err
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	b := c.currentBranch()
	var wanted *wire.Approval
	if b.rules.pending != nil {
		wanted = &b.rules.pending.Approval
	}
	if err := c.take(ctx, vote, vote.Cluster, b.head.ID, c.rulesDigestAt(b.head.Commit), wanted); err != nil {
		return err
	}
	c.settle(ctx, b.head)
	return nil
}

func (b ballot) data(commit string, outcome audit.Outcome) audit.Data {
	return audit.Data{Actor: b.operator.String(), Trigger: audit.ByOperator, Outcome: outcome, Cluster: b.Cluster, Commit: commit}
}

// refuse puts a refused approval on the record, and returns why.
func (c *Controller) refuse(ctx context.Context, vote ballot, commit string, why error) error {
	data := vote.data(commit, audit.Refused)
	data.Message = why.Error()
	c.recordOrLog(ctx, audit.New(audit.MasterSource, audit.Approved, "", data))
	return why
}

// take adds an approval to the consent that is kept under key.
func (c *Controller) take(ctx context.Context, vote ballot, key, commit, state string, wanted *wire.Approval) error {
	enrolment, _ := c.Store.Enrolments.Get(vote.operator.String())
	if err := examine(vote, enrolment, wanted); err != nil {
		return c.refuse(ctx, vote, commit, err)
	}
	data := vote.data(commit, audit.Succeeded)
	data.Authors, data.Content, data.Certificate, data.Signature = wanted.Authors, vote.Content, vote.Certificate, vote.Signature
	if err := c.Trail.Record(ctx, audit.Approved, "", data); err != nil {
		return err
	}
	consent := c.consentTo(key, state)
	consent.Approvals = slices.DeleteFunc(slices.Clone(consent.Approvals), func(a store.Approval) bool { return a.Operator == vote.operator.Name || a.Content != vote.Content })
	consent.Approvals = append(consent.Approvals, store.Approval{Operator: vote.operator.Name, Fingerprint: enrolment.Fingerprint, Content: vote.Content})
	return c.Store.Consents.Put(ctx, key, consent)
}

func examine(vote ballot, enrolment store.Enrolment, wanted *wire.Approval) error {
	name := vote.operator.Name
	switch {
	case !enrolment.Holds(vote.Certificate) || !vote.signed():
		return fmt.Errorf("the approval is not signed with the certificate that is enrolled for %s", vote.operator)
	case wanted == nil:
		return errors.New("nothing waits for approval")
	case vote.Content != wanted.Content:
		return errors.New("the approval is stale: the change is no longer the one that was shown; look at it again")
	case slices.Contains(wanted.Authors, name):
		return fmt.Errorf("%s is an author of this change, and nobody approves their own", name)
	}
	var seats []string
	for _, seat := range wanted.Seats {
		if slices.Contains(seat.Eligible, name) {
			return nil
		}
		seats = append(seats, seat.String())
	}
	return fmt.Errorf("%s can fill none of this change's seats: %s", name, strings.Join(seats, ", "))
}

func (b ballot) signed() bool {
	cert, err := x509.ParseCertificate(b.Certificate)
	if err != nil {
		return false
	}
	key, isECDSA := cert.PublicKey.(*ecdsa.PublicKey)
	return isECDSA && ecdsa.VerifyASN1(key, b.Digest(), b.Signature)
}
