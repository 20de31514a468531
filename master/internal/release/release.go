package release

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// DefaultBrake is how many roles and grants a release may take away without an override.
const DefaultBrake = 10

// Engine is a cluster's primary: its agent over NATS, or the agent's engine in this process.
type Engine interface {
	Salts(ctx context.Context) (map[string]secret.Salt, error)
	Plan(ctx context.Context, release wire.Release) (states.Plan, error)
}

// Releaser judges candidates and fills in their secrets.
type Releaser struct {
	Secrets *pillar.Secrets
	// SaltKey makes the salt of a role that has none the same at each release.
	SaltKey []byte
	Brake   int
	// Generated, if set, recalls what Candidate.Generated gave for a cluster's release in force.
	Generated func(cluster string) map[string]string

	verifiers verifierCache
}

// Decrypts checks that the candidate's PGP blocks can be read, which needs no engine.
func (r *Releaser) Decrypts(c *Candidate) error { return c.checkSecrets(r.Secrets.Check) }

// draft is the release with no secret resolved.
func (r *Releaser) draft(c *Candidate) wire.Release {
	return wire.Release{
		Cluster:    c.Cluster.Name,
		Commit:     c.Revision.ID,
		Author:     c.Revision.Author,
		Mode:       c.Cluster.Mode,
		Desired:    c.Desired,
		BrakeLimit: r.Brake,
	}
}

// Plan shows what applying c would do, and writes nothing anywhere. Without
// secrets, as for a revision that nobody has reviewed, it cannot tell whether a
// password changes.
func (r *Releaser) Plan(ctx context.Context, c *Candidate, engine Engine, withSecrets bool) wire.Outcome {
	release := r.draft(c)
	var err error
	if withSecrets {
		release.Desired, err = r.resolve(ctx, c, engine.Salts, false)
	}
	var plan states.Plan
	if err == nil {
		plan, err = engine.Plan(ctx, release)
	}
	if err != nil {
		return Outcome(c.Cluster.Name, c, err)
	}
	outcome := Outcome(c.Cluster.Name, c, slices.Concat(c.blocks, c.unapproved(), braked(c, plan)).orNil())
	outcome.Plan = &plan
	if !withSecrets && len(c.Passwords) > 0 {
		outcome.Warnings = append(slices.Clip(outcome.Warnings), "secrets are not read for this revision, so a changed password does not show")
	}
	return outcome
}

// Prepare returns the release of c, unless something blocks it. Secrets are
// resolved, and generated, only once nothing does. A reason lifts the brake.
func (r *Releaser) Prepare(ctx context.Context, c *Candidate, engine Engine, brakeOverride string) (wire.Release, error) {
	release := r.draft(c)
	if err := slices.Concat(c.blocks, c.unapproved()).orNil(); err != nil {
		return release, err
	}
	plan, err := engine.Plan(ctx, release)
	if err != nil {
		return release, err
	}
	if brake := braked(c, plan); brake != nil {
		if brakeOverride == "" {
			return release, brake
		}
		release.BrakeOverride = brakeOverride
	}
	for _, step := range plan.Steps {
		if step.Destroys != (states.Object{}) && !slices.Contains(release.Destroy, step.Destroys) {
			release.Destroy = append(release.Destroy, step.Destroys)
		}
	}
	release.Desired, err = r.resolve(ctx, c, engine.Salts, c.Cluster.Mode != states.Observe)
	return release, err
}

func braked(c *Candidate, plan states.Plan) Blocked {
	if plan.Brake == "" || c.Cluster.Mode == states.Observe {
		return nil
	}
	return Blocked{"the brake holds: " + plan.Brake + "; if that is meant, lift it with `override --brake --reason TEXT`, or with --dsn `apply --override REASON`"}
}
