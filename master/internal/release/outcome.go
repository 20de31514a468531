package release

import (
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Blocked is the error of a release that rules hold back. Each element is one reason.
type Blocked []string

func (b Blocked) Error() string { return strings.Join(b, "\n") }

func (b Blocked) orNil() error {
	if len(b) == 0 {
		return nil
	}
	return b
}

// IsBlocked tells a rule's refusal from a fault.
func IsBlocked(err error) bool { return errors.As(err, new(Blocked)) }

// Lines splits an error that joins several.
func Lines(err error) []string {
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}

// Outcome reports on a cluster. The candidate is nil if it did not compile.
func Outcome(cluster string, c *Candidate, err error) wire.Outcome {
	outcome := wire.Outcome{Cluster: cluster}
	if c != nil {
		outcome.Commit, outcome.Mode = c.Revision.ID, c.Cluster.Mode
		outcome.Resources, outcome.Warnings = c.resources(), c.Warnings
	}
	if IsBlocked(err) {
		outcome.Blocks = Lines(err)
	} else {
		outcome.Errors = Lines(err)
	}
	return outcome
}

func (c *Candidate) resources() []wire.Resource {
	resources := make([]wire.Resource, len(c.Resources))
	for i, resource := range c.Resources {
		resources[i] = wire.Resource{Address: resource.Address, Declared: resource.After}
		for _, source := range resource.Sources {
			resources[i].Sources = append(resources[i].Sources, wire.Source(source))
		}
	}
	return resources
}

// ForEach gathers an answer for each cluster, working on at most atOnce of them at a time.
func ForEach[Answer any](clusters []fleet.Cluster, atOnce int, ask func(fleet.Cluster) Answer) []Answer {
	answers := make([]Answer, len(clusters))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, cluster := range clusters {
		group.Go(func() error {
			answers[i] = ask(cluster)
			return nil
		})
	}
	_ = group.Wait() // Failures are in the answers.
	return answers
}
