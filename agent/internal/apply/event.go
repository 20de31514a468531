package apply

import (
	"fmt"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

func (r *run) event(kind audit.Type, subject string, data audit.Data) audit.Event {
	data.Actor, data.Author, data.Trigger = r.release.Actor, r.release.Author, r.release.Trigger
	data.Commit, data.Generation = r.release.Commit, r.release.Generation.String()
	data.Cluster, data.Node = r.config.Cluster, r.config.Node
	return audit.New(audit.ClusterSource(r.config.Cluster), kind, subject, data)
}

// statementEvents are unconfirmed until their intent is settled.
func (r *run) statementEvents(statements []states.Statement) []audit.Event {
	events := make([]audit.Event, len(statements))
	for i, statement := range statements {
		step := statement.Step
		data := audit.Data{Outcome: audit.Unconfirmed, Database: step.Database, SQL: step.SQL}
		for _, hazard := range step.Hazards {
			data.Hazards = append(data.Hazards, string(hazard))
		}
		events[i] = r.event(audit.StatementExecuted, step.Address.String(), data)
	}
	return events
}

// summary takes the error that ended the run, if one did.
func (r *run) summary(err error) audit.Event {
	result := r.result
	data := audit.Data{Outcome: audit.Succeeded, Message: fmt.Sprintf("applied %d, unconfirmed %d, pending %d, problems %d",
		len(result.Applied), len(result.Unconfirmed), len(result.Pending), len(result.Problems))}
	switch {
	case err != nil:
		data.Outcome, data.Message = audit.Failed, data.Message+"; "+err.Error()
	case len(result.Problems) > 0:
		first := result.Problems[0]
		data.Outcome, data.SQLState = audit.Failed, first.SQLState
		data.Message += "; " + first.Address.String() + ": " + first.Message
	case len(result.Pending) > 0:
		data.Outcome = audit.Failed
	}
	if len(result.Unconfirmed) > 0 {
		data.Outcome = audit.Unconfirmed
	}
	return r.event(audit.ReleaseApplied, "", data)
}
