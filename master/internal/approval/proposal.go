package approval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Proposal is a change to one cluster that is approved and released on its own: one team's, or only its removals.
type Proposal struct {
	Team string
	// Addresses are the resources that it changes, sorted. It has none if it only drops something again.
	Addresses []states.Address
	// Revocation says that it only takes access away.
	Revocation bool
	// Drops are the objects that it may drop, and that the current release may not.
	Drops []states.Object
	// State identifies it. Approvals and overrides hold while it stays the same.
	State string
	// Decision is nil if it needs no approval.
	Decision *Decision
	// Commits made it, oldest first. Origins gives the index of the last one that changed each resource.
	Commits []audit.Commit
	Origins map[states.Address]int

	cluster, content string
	diff             *release.Diff
	steps            []tracedStep
	// divisible is false if it must be released whole. rest is what Split has taken from it.
	divisible bool
	rest      *Proposal
	// noTicket is set if its environment asks for a ticket, and no commit names one.
	noTicket string
}

// Propose divides the review's difference into proposals, and fills in the review's Approval and Waits.
// For a commit that is not the latest, it says only who would have to approve.
func (s *Service) Propose(ctx context.Context, r *release.Review, diff *release.Diff, isLatest bool) ([]*Proposal, error) {
	current, released := s.Store.Releases.Get(r.Cluster.Name)
	drops := slices.DeleteFunc(slices.Clone(r.Destroy), func(o states.Object) bool { return slices.Contains(current.Destroy, o) })
	if s.Hasher.State(r.Candidate) == current.State && len(drops) == 0 && (released || len(r.Plan.Steps) == 0) {
		return nil, nil // Drift and a changed secret need no approval.
	}
	steps, err := s.stepsOf(ctx, r.ReviewInput, diff, isLatest)
	if err != nil {
		return nil, err
	}
	env := r.Environment()
	divisible := diff.Divisible() && (r.Before != nil || !released) &&
		!slices.ContainsFunc(drops, func(o states.Object) bool { return !slices.Contains(diff.Changed, o.Address) })
	proposals := []*Proposal{{Addresses: diff.Changed}}
	if divisible {
		proposals = divide(diff, steps, env.Revocations != nil)
	}
	for _, p := range proposals {
		p.cluster, p.diff, p.divisible = r.Cluster.Name, diff, divisible
		p.Drops = slices.DeleteFunc(slices.Clone(drops), func(o states.Object) bool { return divisible && !p.has(o.Address) })
		p.Revocation = divisible && len(p.Drops) == 0 && !slices.ContainsFunc(p.Addresses, func(a states.Address) bool { return !diff.OnlyRemoves(a) })
		s.identify(p, r)
		// Where the whole state is one change, it is identified by that state.
		if len(r.Rules.Fleet.Teams) == 0 && env.Revocations == nil && len(current.Kept) == 0 {
			p.State = s.Hasher.State(r.Candidate)
			p.content = s.Hasher.Sum("change %q %s %s %s %q", p.cluster, current.State, p.State, r.Rules.PolicyDigest, fmt.Sprint(r.Destroy))
		}
		p.takeSteps(steps)
		s.decideProposal(ctx, p, r, isLatest)
	}
	s.summarize(r, diff, proposals, isLatest)
	return proposals, nil
}

// stepsOf searches git only where the result matters, or the latest commit is not all of the change.
func (s *Service) stepsOf(ctx context.Context, in release.ReviewInput, diff *release.Diff, isLatest bool) ([]tracedStep, error) {
	env, latest := in.Environment(), in.Revision.Commit
	onlyLatest := []tracedStep{{Step: Step{Commit: latest}, addresses: diff.Changed}}
	gated := len(env.Approvals)+len(env.Revocations) > 0 || env.Ticket != nil
	switch {
	case !isLatest:
		return nil, nil
	case gated:
		return s.trace(ctx, in, diff)
	case in.Before == nil, slices.Equal(latest.Parents, []string{in.UnchangedAt}):
		return onlyLatest, nil
	}
	if steps, err := s.trace(ctx, in, diff); err == nil {
		return steps, nil
	}
	return onlyLatest, ctx.Err()
}

// divide gives each team a proposal. If removals have rules of their own, a team gets a second one, which comes first.
// That has the resources whose commits only removed access, so the old half of a rename is not among them.
func divide(diff *release.Diff, steps []tracedStep, separateRemovals bool) (proposals []*Proposal) {
	owner, adds := map[states.Address]string{}, map[states.Address]bool{}
	for _, address := range diff.Changed {
		owner[address], adds[address] = diff.Owner(address), !separateRemovals || !diff.OnlyRemoves(address)
	}
	if steps == nil {
		steps = []tracedStep{{addresses: diff.Changed}}
	}
	if separateRemovals {
		spreadAdding(steps, owner, adds)
	}
	for _, adding := range []bool{false, true} {
		byTeam := map[string][]states.Address{}
		for _, address := range diff.Changed {
			if adds[address] == adding {
				byTeam[owner[address]] = append(byTeam[owner[address]], address)
			}
		}
		for _, team := range slices.Sorted(maps.Keys(byTeam)) {
			proposals = append(proposals, &Proposal{Team: team, Addresses: byTeam[team]})
		}
	}
	return proposals
}

// spreadAdding marks a resource as adding if one commit changed both it and an adding one of the same team.
func spreadAdding(steps []tracedStep, owner map[states.Address]string, adds map[states.Address]bool) {
	for spread := true; spread; {
		spread = false
		for _, step := range steps {
			adding := map[string]bool{}
			for _, address := range step.addresses {
				adding[owner[address]] = adding[owner[address]] || adds[address]
			}
			for _, address := range step.addresses {
				if adding[owner[address]] && !adds[address] {
					adds[address], spread = true, true
				}
			}
		}
	}
}

func (p *Proposal) has(address states.Address) bool {
	_, found := slices.BinarySearchFunc(p.Addresses, address, release.CompareAddresses)
	return found
}

func (s *Service) identify(p *Proposal, r *release.Review) {
	p.State = s.Hasher.Sum("part %q %x", p.Team, p.diff.Digest(p.Addresses))
	p.content = s.Hasher.Sum("part %q %s %s %q", p.cluster, p.State, r.Rules.PolicyDigest, fmt.Sprint(p.Drops))
}

// takeSteps keeps the commits that changed the proposal's resources.
func (p *Proposal) takeSteps(steps []tracedStep) {
	p.Origins = map[states.Address]int{}
	for _, step := range steps {
		step.addresses = slices.DeleteFunc(slices.Clone(step.addresses), func(a states.Address) bool { return !p.has(a) })
		if len(step.addresses) == 0 && len(p.Addresses) > 0 {
			continue
		}
		for _, address := range step.addresses {
			if _, known := p.Origins[address]; !known || !step.unsure && !step.untouched[address] {
				p.Origins[address] = len(p.steps)
			}
		}
		p.steps = append(p.steps, step)
		p.Commits = append(p.Commits, audit.Commit{Commit: step.ID, Subject: audit.Excerpt(step.Subject), Author: audit.Excerpt(step.Author)})
	}
}

// ownCommits leaves out those that only lie next to a commit which does not compile.
func (p *Proposal) ownCommits() (commits []audit.Commit) {
	origins := map[int]bool{}
	for _, i := range p.Origins {
		origins[i] = true
	}
	for i, step := range p.steps {
		if origins[i] || len(step.addresses) == 0 || slices.ContainsFunc(step.addresses, func(a states.Address) bool { return !step.untouched[a] }) {
			commits = append(commits, p.Commits[i])
		}
	}
	return commits
}

// findTickets gives a commit that names no ticket that of a later one, if that changes all of the same resources again.
func (p *Proposal) findTickets(pattern *regexp.Regexp) {
	later := map[states.Address]string{}
	for i, step := range slices.Backward(p.steps) {
		own := audit.Excerpt(pattern.FindString(step.Message))
		p.Commits[i].Ticket = own
		missing := own == "" && len(step.addresses) == 0
		for _, address := range step.addresses {
			later[address] = cmp.Or(own, later[address])
			p.Commits[i].Ticket, missing = cmp.Or(p.Commits[i].Ticket, later[address]), missing || later[address] == "" && (!step.untouched[address] || p.Origins[address] == i)
		}
		if missing && p.noTicket == "" {
			p.noTicket = fmt.Sprintf("commit %.8s names no ticket: its message must match %s; revert it, and commit it again with a ticket", step.ID, pattern)
		}
	}
}

func needsOf(env fleet.Environment, revocation bool) []string {
	if revocation && env.Revocations != nil {
		return env.Revocations
	}
	return env.Approvals
}

func (s *Service) decideProposal(ctx context.Context, p *Proposal, r *release.Review, isLatest bool) {
	env := r.Environment()
	if env.Ticket != nil {
		p.findTickets(env.Ticket)
	}
	change := Change{Needs: needsOf(env, p.Revocation)}
	if len(change.Needs) == 0 {
		return
	}
	lines, teams := p.diff.Describe(p.Addresses)
	for _, object := range p.Drops {
		teams = append(teams, r.TeamsOf(object.Address)...)
	}
	change.Teams = teams
	authors := s.authorResolver(r.Rules)
	for i, step := range p.steps {
		for _, commit := range authors.Resolve(ctx, step.Step) {
			// Its reviewers approved it under the policies of that time.
			if step.policies != r.Rules.PolicyDigest {
				commit.Approvers = nil
			}
			if len(p.steps) > 1 && len(commit.Approvers) > 0 && !step.unsure {
				_, commit.Teams = p.diff.Describe(step.addresses)
			}
			p.Commits[i].Authors, p.Commits[i].URL = sortedSet(slices.Concat(p.Commits[i].Authors, commit.Authors)), cmp.Or(p.Commits[i].URL, commit.URL)
			change.Commits = append(change.Commits, commit)
		}
	}
	if !isLatest {
		p.content = ""
	}
	p.Decision = s.decide(p.cluster, r.Rules, change, p.content)
	p.Decision.Changes = lines
	for _, no := range s.consentTo(p.cluster).Rejections {
		if no.Team == p.Team && no.Content != p.content && !p.Revocation {
			p.Decision.EarlierRejections = append(p.Decision.EarlierRejections, protocol.Rejection{By: no.Operator, Reason: no.Reason})
		}
	}
}

// summarize gives the review one Approval: that of the first proposal that waits or, for a pull request, all its seats.
func (s *Service) summarize(r *release.Review, diff *release.Diff, proposals []*Proposal, isLatest bool) {
	for _, p := range proposals {
		if p.Decision != nil && (r.Approval == nil || r.Approval.Granted()) {
			r.Approval = p.Decision.Approval
		}
		switch err := p.Wait(); {
		case !isLatest:
		case release.IsWaiting(err):
			r.Waits = append(r.Waits, p.Label(release.Lines(err))...)
		case err != nil:
			r.Refusals = append(r.Refusals, p.Label(release.Lines(err))...)
		}
	}
	if !isLatest && r.Approval != nil && len(proposals) > 1 {
		lines, teams := diff.Describe(diff.Changed)
		onlyRemoves := !slices.ContainsFunc(proposals, func(p *Proposal) bool { return !p.Revocation })
		r.Approval = s.board(r.Rules).Decide(Change{Needs: needsOf(r.Environment(), onlyRemoves), Teams: teams})
		r.Approval.Changes = lines
	}
}

// Wait is nil if people have done all that the proposal needs. It is Waiting for approvals, and Blocked if that would not help.
func (p *Proposal) Wait() error {
	switch {
	case p.noTicket != "":
		return release.Blocked{p.noTicket}
	case p.Decision == nil || p.Decision.Granted():
		return nil
	case len(p.Decision.Rejections) > 0:
		return release.Blocked(release.Waits(p.Decision.Approval, "approve "+p.cluster))
	}
	return release.Waiting{Blocked: release.Waits(p.Decision.Approval, "approve "+p.cluster)}
}

// Name is how messages call the proposal.
func (p *Proposal) Name() string {
	name := "the platform"
	if p.Team != "" {
		name = "team " + p.Team
	}
	if p.Revocation {
		return "the removal by " + name
	}
	return "the change by " + name
}

// Label begins each line with the proposal's team, if it has one.
func (p *Proposal) Label(lines []string) []string {
	if p.Team == "" {
		return lines
	}
	label, labelled := "team "+p.Team+": ", make([]string, len(lines))
	for i, line := range lines {
		labelled[i] = label + strings.TrimPrefix(line, label)
	}
	return labelled
}

// Split divides a proposal in two, which share its approvals. The second has the resources that must be held back, and may be nil.
func (s *Service) Split(p *Proposal, r *release.Review, held func(states.Address) bool) (now, later *Proposal) {
	now, later = new(*p), new(*p)
	now.Addresses = slices.DeleteFunc(slices.Clone(p.Addresses), held)
	later.Addresses = slices.DeleteFunc(slices.Clone(p.Addresses), func(a states.Address) bool { return !held(a) })
	switch {
	case len(later.Addresses) == 0:
		return p, nil
	case len(now.Addresses) == 0, !p.divisible:
		return nil, p
	}
	now.Drops = slices.DeleteFunc(slices.Clone(p.Drops), func(o states.Object) bool { return held(o.Address) })
	later.Drops = slices.DeleteFunc(slices.Clone(p.Drops), func(o states.Object) bool { return !held(o.Address) })
	s.identify(later, r)
	now.rest = later
	return now, later
}

// Record describes the proposal for the audit trail, and gives an event for each of its approvals on the forge.
func (p *Proposal) Record() (audit.Change, []audit.Event) {
	const mostCommits = 100
	data := audit.Data{Cluster: p.cluster}
	events, commits := p.Decision.Credit(&data), p.ownCommits()
	return audit.Change{
		Team: p.Team, Commits: commits[max(0, len(commits)-mostCommits):], Authors: data.Authors, Approvers: data.Approvers, Reasons: data.Reasons, Content: data.Content,
	}, events
}

// Describe is the proposal as `status` and `plan` show it, without its state.
func (p *Proposal) Describe() protocol.PendingChange {
	change := protocol.PendingChange{Team: p.Team, Revocation: p.Revocation, Commits: p.ownCommits(), Files: p.diff.Files(p.Addresses), Resources: []string{}}
	for _, address := range p.Addresses {
		if address != release.SettingsKey() {
			change.Resources = append(change.Resources, address.String())
		}
	}
	if p.Decision != nil {
		change.Approval, change.Content = p.Decision.Approval, p.Decision.Content
	}
	return change
}

// For returns the proposal that changes a finding's resource, or nil.
func For(proposals []*Proposal, f protocol.Finding) *Proposal {
	for _, p := range proposals {
		if slices.ContainsFunc(p.Addresses, func(a states.Address) bool { return a.String() == f.Address }) {
			return p
		}
	}
	return nil
}
