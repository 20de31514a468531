package master

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// DefaultBrake is how many roles and grants a release may take away, unless configured otherwise.
const DefaultBrake = release.DefaultBrake

// unlistedCluster is what Check renders for when neither a target nor a fleet.yaml names a cluster.
const unlistedCluster = "dev"

// Engine works on one server. *agent.Engine is one.
type Engine interface {
	Salts(ctx context.Context) (map[string]secret.Salt, error)
	Plan(ctx context.Context, release wire.Release) (states.Plan, error)
	Apply(ctx context.Context, release wire.Release) (states.Result, error)
}

// Direct does a master's work once, from a folder, in this process.
type Direct struct {
	// Dir is the pillar. With Rev, that commit of it is read instead of its files.
	Dir, Rev string
	// FleetFile stands in for the pillar's fleet.yaml.
	FleetFile string

	// The rest is for Plan and Apply.
	Secrets pillar.SecretsConfig
	Brake   int
	// Actor is who the audit events name.
	Actor string
	// Connect gives the engine of the server, which is taken to be the cluster.
	Connect func(cluster string) (Engine, error)
}

// Render returns a cluster's whole pillar, not validated.
func (d Direct) Render(ctx context.Context, cluster string) (rendered *pillar.Rendered, err error) {
	err = d.withRevision(ctx, func(revision *release.Revision) error {
		_, rendered, err = revision.Render(ctx, cluster)
		return err
	})
	return rendered, err
}

// Check validates the clusters that target matches or, if it is empty, all of them.
func (d Direct) Check(ctx context.Context, target string) (outcomes []wire.Outcome, err error) {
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
		outcomes = release.ForEach(clusters, runtime.GOMAXPROCS(0), func(cluster fleet.Cluster) wire.Outcome {
			candidate, err := revision.Compile(ctx, cluster.Name)
			if err == nil {
				err = candidate.Blocked()
			}
			return release.Outcome(cluster.Name, candidate, err)
		})
		return nil
	})
	return outcomes, err
}

// Plan shows what Apply would do. With Rev it reads no secret.
func (d Direct) Plan(ctx context.Context, target string) (wire.Outcome, error) {
	return d.onServer(ctx, target, func(releaser *release.Releaser, candidate *release.Candidate, engine Engine) wire.Outcome {
		return releaser.Plan(ctx, candidate, engine, d.Rev == "")
	})
}

// Apply converges the server. A reason lifts the brake.
func (d Direct) Apply(ctx context.Context, target, brakeOverride string) (wire.Outcome, error) {
	return d.onServer(ctx, target, func(releaser *release.Releaser, candidate *release.Candidate, engine Engine) wire.Outcome {
		next, err := releaser.Prepare(ctx, candidate, engine, brakeOverride)
		if err != nil {
			return release.Outcome(candidate.Cluster.Name, candidate, err)
		}
		next.Actor, next.Trigger = d.Actor, audit.ByDirect
		result, err := engine.Apply(ctx, next)
		outcome := release.Outcome(candidate.Cluster.Name, candidate, err)
		if err == nil || len(result.Applied)+len(result.Unconfirmed) > 0 {
			outcome.Result = &result
		}
		return outcome
	})
}

func (d Direct) onServer(ctx context.Context, target string, work func(*release.Releaser, *release.Candidate, Engine) wire.Outcome) (outcome wire.Outcome, err error) {
	secrets, err := pillar.NewSecrets(d.Secrets, nil)
	if err != nil {
		return outcome, err
	}
	defer secrets.Close()
	err = d.withRevision(ctx, func(revision *release.Revision) error {
		clusters, err := revision.Fleet.Select(target)
		if err != nil {
			return err
		}
		if len(clusters) > 1 {
			return fmt.Errorf("target %q matches %d clusters, and one server can be only one of them", target, len(clusters))
		}
		candidate, err := revision.Compile(ctx, clusters[0].Name)
		if err != nil {
			outcome = release.Outcome(clusters[0].Name, nil, err)
			return nil
		}
		engine, err := d.Connect(clusters[0].Name)
		if err == nil {
			outcome = work(&release.Releaser{Secrets: secrets, SaltKey: []byte(rand.Text()), Brake: d.Brake}, candidate, engine)
		}
		return err
	})
	return outcome, err
}

func (d Direct) withRevision(ctx context.Context, work func(*release.Revision) error) error {
	root, err := os.OpenRoot(d.Dir)
	if err != nil {
		return fmt.Errorf("the pillar: %w", err)
	}
	defer root.Close()
	commit := pillar.Commit{Files: root.FS()}
	if d.Rev != "" {
		cache, err := os.MkdirTemp("", "pgpillar-git")
		if err != nil {
			return err
		}
		defer os.RemoveAll(cache)
		if commit, err = d.resolve(ctx, cache); err != nil {
			return err
		}
	}
	clusters, err := d.loadFleet(commit)
	if err != nil {
		return err
	}
	return work(release.OpenWith(commit, clusters))
}

func (d Direct) resolve(ctx context.Context, cache string) (pillar.Commit, error) {
	repository, err := pillar.OpenRepository(pillar.RepositoryConfig{URL: d.Dir}, cache)
	if err != nil {
		return pillar.Commit{}, err
	}
	return repository.Resolve(ctx, d.Rev)
}

func (d Direct) loadFleet(commit pillar.Commit) (*fleet.Fleet, error) {
	if d.FleetFile == "" {
		return fleet.Load(commit.Files)
	}
	data, err := os.ReadFile(d.FleetFile)
	if err != nil {
		return nil, err
	}
	return fleet.Parse(d.FleetFile, data)
}
