package release

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/policy"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// Docket is a candidate, and all that it is judged with.
type Docket struct {
	*Candidate
	Revision *Revision
	Rules    *Rules
	// Before is the candidate of the release in force, or nil if that is not known.
	Before *Candidate
}

// Docket has a cluster judged by the revision's own rules, as it is with no master.
func (r *Revision) Docket(ctx context.Context, cluster string) (Docket, error) {
	candidate, compileErr := r.Compile(ctx, cluster)
	rules, rulesErr := r.Rules()
	if rulesErr == nil {
		rulesErr = rules.Gaps()
	}
	return Docket{Candidate: candidate, Revision: r, Rules: rules}, errors.Join(compileErr, rulesErr)
}

// listing is the cluster as the rules have it, whatever a pull request calls it.
func (d Docket) listing() fleet.Cluster {
	if cluster, err := d.Rules.Fleet.Cluster(d.Cluster.Name); err == nil {
		return cluster
	}
	return d.Cluster
}

// Needs lists the seats that the rules ask for.
func (d Docket) Needs() []string { return d.listing().Approvals }

// Unchanged is the plan of a server that has the candidate's state already.
func (d Docket) Unchanged() *states.Plan { return &states.Plan{Changes: d.all(states.NoOp)} }

func (d Docket) all(action states.Action) []states.Change {
	changes := make([]states.Change, len(d.Resources))
	for i, resource := range d.Resources {
		changes[i] = states.Change{Address: resource.Address, Action: action}
	}
	return changes
}

// changesOf takes nil where no server was asked.
func (d Docket) changesOf(plan *states.Plan) []states.Change {
	if plan == nil {
		return d.all(wire.Unknown)
	}
	return plan.Changes
}

func (d Docket) resourceChanges(changes []states.Change) []wire.ResourceChange {
	before, after := d.Before.byAddress(), d.byAddress()
	all := make([]wire.ResourceChange, len(changes))
	for i, change := range changes {
		address := change.Address
		declaring := d.Candidate
		if _, declared := after[address]; !declared && d.Before != nil {
			declaring = d.Before
		}
		all[i] = wire.ResourceChange{
			Address: address.String(), Type: address.Type, Name: address.Name, Database: address.Database,
			Team: d.Rules.Fleet.Owner(address, declaring.Desired), Sources: d.sources(after[address]),
			Change: wire.Change{Actions: []states.Action{change.Action}, Before: before[address].After, After: after[address].After},
		}
	}
	return all
}

// sources holds a team to account for a file of its own, and for any other that it includes or feeds.
func (d Docket) sources(resource compile.Resource) []wire.Source {
	sources := []wire.Source{}
	for _, source := range resource.Sources {
		teams := d.Rules.Fleet.TeamsOf(append([]string{source.File}, source.Via...)...)
		if teams == nil {
			teams = []string{""}
		}
		for _, team := range teams {
			sources = append(sources, wire.Source{File: source.File, Team: team, Keys: source.Keys, Via: source.Via})
		}
	}
	return sources
}

// Input is what the policies are given. The plan is nil where no server was asked.
func (d Docket) Input(ctx context.Context, plan *states.Plan) (policy.Input, error) {
	changes, cluster := d.changesOf(plan), d.listing()
	plan = cmp.Or(plan, &states.Plan{})
	input := policy.Input{
		Cluster:         policy.Cluster{Name: cluster.Name, Env: cluster.Env, Mode: cluster.Mode, Grains: cmp.Or(cluster.Grains, &pillar.Node{Kind: pillar.Map})},
		ResourceChanges: d.resourceChanges(changes),
		Statements:      wire.Statements(plan.Steps),
	}
	for i := range input.ResourceChanges {
		rc := &input.ResourceChanges[i]
		if rc.Type != states.TypeUser && rc.Type != states.TypeGroup {
			continue
		}
		if reach, found := plan.Reaches[rc.Name]; found {
			rc.Reach = &reach
		}
		var err error
		if rc.SecretSharedWith, err = d.sharing(ctx, rc.Name); err != nil {
			return input, err
		}
	}
	return input, nil
}

// sharing takes each cluster's environment from the rules, so that a commit cannot relabel one to hide it.
func (d Docket) sharing(ctx context.Context, user string) (envs []string, err error) {
	id, known := d.identify(user)
	if !known {
		return nil, nil
	}
	users, err := d.Revision.usersOfSecrets(ctx)
	for _, name := range users[id] {
		if other, err := d.Rules.Fleet.Cluster(name); err == nil && other.Env != d.listing().Env && !slices.Contains(envs, other.Env) {
			envs = append(envs, other.Env)
		}
	}
	slices.Sort(envs)
	return envs, err
}
