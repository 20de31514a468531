package release

import (
	"context"
	"errors"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/secretuse"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// ReviewInput is a candidate, and all that it is judged with.
type ReviewInput struct {
	*Candidate
	Revision *Revision
	Rules    *Rules
	// Before is the candidate of the release in force, or nil if that is not known.
	Before *Candidate
	// Secrets says who has had which secret. It is nil where there is no master.
	Secrets *secretuse.Registry
}

// ReviewInput has a cluster judged by the revision's own rules, as it is with no master.
func (r *Revision) ReviewInput(ctx context.Context, cluster string) (ReviewInput, error) {
	candidate, compileErr := r.Compile(ctx, cluster)
	rules, rulesErr := r.Rules()
	if rulesErr == nil {
		rulesErr = rules.Gaps()
	}
	return ReviewInput{Candidate: candidate, Revision: r, Rules: rules}, errors.Join(compileErr, rulesErr)
}

// listing is the cluster as the rules have it, whatever a pull request calls it.
func (d ReviewInput) listing() fleet.Cluster { return d.listedIn(d.Rules.Fleet) }

func (c *Candidate) listedIn(f *fleet.Fleet) fleet.Cluster {
	if cluster, err := f.Cluster(c.Cluster.Name); err == nil {
		return cluster
	}
	return c.Cluster
}

// Env is the cluster's under the rules.
func (d ReviewInput) Env() string { return d.listing().Env }

// Unmodified tells whether the candidate asks for the same as the current release.
func (d ReviewInput) Unmodified() bool { return d.Before != nil && d.Same(d.Before) }

// Needs lists the seats that the rules ask for.
func (d ReviewInput) Needs() []string { return d.listing().Approvals }

func (d ReviewInput) all(action states.Action) []states.Change {
	changes := make([]states.Change, len(d.Resources))
	for i, resource := range d.Resources {
		changes[i] = states.Change{Address: resource.Address, Action: action}
	}
	return changes
}

// changesOf takes nil where no server was asked.
func (d ReviewInput) changesOf(plan *states.Plan) []states.Change {
	if plan == nil {
		return d.all(protocol.Unknown)
	}
	return plan.Changes
}

func (d ReviewInput) resourceChanges(changes []states.Change) []protocol.ResourceChange {
	before, after := d.Before.byAddress(), d.byAddress()
	all := make([]protocol.ResourceChange, len(changes))
	for i, change := range changes {
		address := change.Address
		declaring := d.Candidate
		if _, declared := after[address]; !declared && d.Before != nil {
			declaring = d.Before
		}
		all[i] = protocol.ResourceChange{
			Address: address.String(), Type: address.Type, Name: address.Name, Database: address.Database,
			Team: d.Rules.Fleet.Owner(address, declaring.Desired), Sources: d.sources(after[address]),
			Change: protocol.Change{Actions: []states.Action{change.Action}, Before: before[address].After, After: after[address].After},
		}
	}
	return all
}

// sources holds a team to account for a file of its own, and for any other that it includes or feeds.
func (d ReviewInput) sources(resource compile.Resource) []protocol.Source {
	sources := []protocol.Source{}
	for _, source := range resource.Sources {
		teams := d.Rules.Fleet.TeamsOf(append([]string{source.File}, source.Via...)...)
		if teams == nil {
			teams = []string{""}
		}
		for _, team := range teams {
			sources = append(sources, protocol.Source{File: source.File, Team: team, Keys: source.Keys, Via: source.Via})
		}
	}
	return sources
}
