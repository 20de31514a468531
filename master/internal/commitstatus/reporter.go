package commitstatus

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

const (
	interval = 2 * time.Second
	// maxFollowed bounds the commits that keep getting statuses. The oldest give way.
	maxFollowed = 100
	recordName  = "posted"
)

// Forge takes statuses.
type Forge interface {
	SetStatus(ctx context.Context, commit string, status forge.Status) error
}

// Fleet is the state of all clusters at one time.
type Fleet struct {
	// Latest is "" until there is a commit. Released are the commits that were released together with it.
	Latest   string
	Released []string
	Clusters []Cluster
}

// Config is what a Reporter works with.
type Config struct {
	Forge Forge
	Store *store.Store
	Fleet func() Fleet
	Log   *slog.Logger
}

// followed is a commit, and what the forge shows for it, by env.
type followed struct {
	Commit string                  `json:"commit"`
	Posted map[string]forge.Status `json:"posted"`
}

// Reporter posts a status whenever it differs from the one that it posted last, also across restarts.
type Reporter struct {
	Config
	table *store.Table[[]followed]
}

// New loads what has been posted.
func New(config Config) (*Reporter, error) {
	table, err := store.Load[[]followed](config.Store, "commitstatus")
	return &Reporter{config, table}, err
}

// Run reports until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval = interval, 5*time.Minute
	for wait := interval; daemon.Sleep(ctx, wait); {
		if err := r.report(ctx); err != nil && ctx.Err() == nil {
			r.Log.Warn("cannot set a commit status", "error", err)
			wait = retry.NextBackOff()
		} else {
			retry.Reset()
			wait = interval
		}
	}
}

// report goes on after a failure, so that a commit which the forge has lost holds up no other.
func (r *Reporter) report(ctx context.Context) (failure error) {
	now := r.Fleet()
	byEnv := map[string][]Cluster{}
	for _, cluster := range now.Clusters {
		if now.Latest == "" || cluster.Commit != now.Latest {
			byEnv[cluster.Env] = []Cluster{} // It has not looked at the latest commit yet.
		} else if known, seen := byEnv[cluster.Env]; !seen || len(known) > 0 {
			byEnv[cluster.Env] = append(known, cluster)
		}
	}
	stored, _ := r.table.Get(recordName)
	commits := follow(stored, now)
	changed := len(commits) != len(stored)
	for _, c := range commits {
		for _, env := range slices.Sorted(maps.Keys(byEnv)) {
			status := statusOf(c.Commit, env, byEnv[env])
			// A success is final. What happens later is not this commit's doing.
			if len(byEnv[env]) == 0 || status == c.Posted[env] || c.Posted[env].State == forge.Success {
				continue
			}
			if err := r.Forge.SetStatus(ctx, c.Commit, status); err != nil {
				failure = err
				break
			}
			c.Posted[env], changed = status, true
		}
	}
	if changed {
		if err := r.table.Put(ctx, recordName, commits); err != nil {
			return err
		}
	}
	return failure
}

// follow adds the commits that are new, and returns a copy.
func follow(stored []followed, now Fleet) (commits []followed) {
	for _, c := range stored {
		commits = append(commits, followed{c.Commit, maps.Clone(c.Posted)})
	}
	wanted := slices.Clone(now.Released)
	for _, cluster := range now.Clusters {
		for _, change := range cluster.Changes {
			for _, commit := range change.Commits {
				wanted = append(wanted, commit.Commit)
			}
		}
	}
	isWanted := map[string]bool{"": true}
	for _, commit := range append(wanted, now.Latest) {
		if !isWanted[commit] && !slices.ContainsFunc(commits, func(c followed) bool { return c.Commit == commit }) {
			commits = append(commits, followed{commit, map[string]forge.Status{}})
		}
		isWanted[commit] = true
	}
	surplus := len(commits) - maxFollowed
	return slices.DeleteFunc(commits, func(c followed) bool {
		if isWanted[c.Commit] {
			return false
		}
		surplus--
		return surplus >= 0
	})
}
