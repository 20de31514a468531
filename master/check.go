package master

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/policy"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// unlistedCluster is what Check renders for when neither a target nor a fleet.yaml names a cluster.
const unlistedCluster = "dev"

// Check validates, and runs the policies on, the clusters that target matches or, if it is empty, all of
// them. Faults in fleet.yaml, and in the rules of an empty fleet, give one outcome with no cluster.
func (d Direct) Check(ctx context.Context, target string) (outcomes []protocol.Outcome, err error) {
	err = d.withRevision(ctx, func(revision *release.Revision) error {
		if target == "" && !revision.Fleet.Listed() {
			target = unlistedCluster
		}
		clusters := revision.Fleet.Clusters()
		if target != "" {
			if clusters, err = revision.Fleet.Select(target); err != nil {
				return err
			}
		}
		if len(clusters) == 0 {
			_, err := rulesOf(revision)
			return err
		}
		outcomes = release.ForEach(clusters, runtime.GOMAXPROCS(0), func(cluster fleet.Cluster) protocol.Outcome {
			return d.check(ctx, revision, cluster.Name)
		})
		revision.AddWarnings(ctx, clusters, outcomes, approval.CheckSeats(revision.Fleet))
		return nil
	})
	if _, placed := errors.AsType[*pillar.Error](err); placed || release.IsBlocked(err) {
		return []protocol.Outcome{release.Outcome("", nil, err)}, nil
	}
	return outcomes, err
}

func (d Direct) check(ctx context.Context, revision *release.Revision, cluster string) protocol.Outcome {
	input, err := revision.ReviewInput(ctx, cluster)
	var review *release.Review
	if err == nil {
		review, err = input.Evaluate(ctx, nil)
	}
	if err != nil {
		return release.Outcome(cluster, input.Candidate, err)
	}
	for i, finding := range review.Findings {
		if d.AllowSoft && finding.Blocks() && finding.Level == protocol.SoftMandatory {
			review.Findings[i].Override = &protocol.Waiver{Owner: "--allow-soft", Reason: "a release will need an override"}
		}
	}
	return d.withInput(ctx, review, review.Outcome(review.Blocked()))
}

func (d Direct) withInput(ctx context.Context, review *release.Review, outcome protocol.Outcome) protocol.Outcome {
	if d.PolicyInput {
		var err error
		outcome.PolicyInput, err = review.PolicyInput(ctx)
		outcome.Errors = append(outcome.Errors, release.Lines(err)...)
	}
	return outcome
}

func rulesOf(revision *release.Revision) (*release.Rules, error) {
	rules, err := revision.Rules()
	if err != nil {
		return nil, err
	}
	return rules, cmp.Or(rules.Gaps(), rules.Broken())
}

// PolicyTest is how one Rego test ended.
type PolicyTest = policy.TestResult

// TestPolicies runs the repository's Rego tests.
func (d Direct) TestPolicies(ctx context.Context) (results []PolicyTest, err error) {
	err = d.withRevision(ctx, func(revision *release.Revision) error {
		rules, err := rulesOf(revision)
		if err == nil {
			results, err = rules.Policies.Test(ctx)
		}
		return err
	})
	return results, err
}

// ExportPolicies gives, by path, the Rego and the data that the policies run with, the built-in ones too.
func (d Direct) ExportPolicies(ctx context.Context) (files map[string]string, err error) {
	err = d.withRevision(ctx, func(revision *release.Revision) error {
		rules, err := rulesOf(revision)
		if err == nil {
			files, err = rules.Policies.Export()
		}
		return err
	})
	return files, err
}
