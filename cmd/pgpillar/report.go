package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/planview"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// report is one line of `plan` and `apply` in JSON.
type report struct {
	FormatVersion   int              `json:"format_version"`
	Cluster         string           `json:"cluster"`
	Commit          string           `json:"commit,omitempty"`
	Mode            states.Mode      `json:"mode,omitempty"`
	ResourceChanges []resourceChange `json:"resource_changes"`
	// Statements are those planned or, after an apply, those committed.
	Statements  []statement `json:"statements"`
	Unconfirmed []statement `json:"unconfirmed,omitempty"`
	Pending     []statement `json:"pending,omitempty"`
	Problems    []problem   `json:"problems"`
	Warnings    []string    `json:"warnings"`
	Blocks      []string    `json:"blocks"`
	Errors      []string    `json:"errors"`
}

type resourceChange struct {
	Address string        `json:"address"`
	Type    states.Type   `json:"type"`
	Name    string        `json:"name"`
	Sources []wire.Source `json:"sources"`
	Change  change        `json:"change"`
}

type change struct {
	Actions []states.Action `json:"actions"`
	// After is null for a resource that has left the pillar.
	After json.RawMessage `json:"after"`
}

type statement struct {
	Address  string          `json:"address"`
	Database string          `json:"database"`
	SQL      string          `json:"sql"`
	Hazards  []states.Hazard `json:"hazards"`
}

type problem struct {
	Address  string `json:"address"`
	Message  string `json:"message"`
	SQLState string `json:"sqlstate,omitempty"`
	SQL      string `json:"sql,omitempty"`
}

func newReport(o wire.Outcome) report {
	var result states.Result
	if o.Result != nil {
		result = *o.Result
	} else if o.Plan != nil {
		result = states.Result{Changes: o.Plan.Changes, Applied: o.Plan.Steps, Problems: o.Plan.Problems}
	}
	r := report{
		FormatVersion: formatVersion, Cluster: o.Cluster, Commit: o.Commit, Mode: o.Mode,
		ResourceChanges: resourceChanges(result.Changes, o.Resources),
		Statements:      statements(result.Applied), Unconfirmed: statements(result.Unconfirmed), Pending: statements(result.Pending),
		Problems: []problem{}, Warnings: list(warningsOf(o)), Blocks: list(o.Blocks), Errors: list(o.Errors),
	}
	for _, p := range result.Problems {
		r.Problems = append(r.Problems, problem{p.Address.String(), p.Message, p.SQLState, p.SQL})
	}
	return r
}

func resourceChanges(changes []states.Change, resources []wire.Resource) []resourceChange {
	declared := map[states.Address]wire.Resource{}
	for _, resource := range resources {
		declared[resource.Address] = resource
	}
	all := make([]resourceChange, len(changes))
	for i, c := range changes {
		resource := declared[c.Address]
		all[i] = resourceChange{c.Address.String(), c.Address.Type, c.Address.Name, list(resource.Sources), change{[]states.Action{c.Action}, resource.Declared}}
	}
	return all
}

func statements(steps []states.Step) []statement {
	all := make([]statement, len(steps))
	for i, step := range steps {
		all[i] = statement{step.Address.String(), step.Database, step.SQL, list(step.Hazards)}
	}
	return all
}

// printOutcomes prints plans or results, and returns their verdict.
func printOutcomes(outcomes []wire.Outcome, format string, sql bool) error {
	options := planview.Options{SQL: sql, Color: useColor()}
	// As text, a cluster with neither has only its diagnostics.
	shown := slices.DeleteFunc(slices.Clone(outcomes), func(o wire.Outcome) bool { return format == formatText && o.Plan == nil && o.Result == nil })
	for i, outcome := range shown {
		if i > 0 && format != formatJSON {
			fmt.Println()
		}
		if err := printOutcome(outcome, format, options); err != nil {
			return err
		}
	}
	diagnoseAll(outcomes)
	return verdict(outcomes)
}

func printOutcome(o wire.Outcome, format string, options planview.Options) error {
	var err error
	switch {
	case format == formatJSON:
		return printJSON(newReport(o))
	case format == formatMarkdown:
		return planview.Markdown(os.Stdout, o, options)
	case o.Result != nil:
		err = planview.Result(os.Stdout, o.Cluster, *o.Result, options)
	case o.Plan != nil:
		err = planview.Text(os.Stdout, o.Cluster, *o.Plan, options)
	}
	if err == nil && o.Mode == states.Observe {
		_, err = fmt.Println("The cluster's mode is observe, so nothing is applied.")
	}
	return err
}
