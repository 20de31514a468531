package master

import (
	"context"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/commitstatus"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/master/internal/notify"
	"github.com/pgpillar/pgpillar/states"
)

// startNotifying starts what tells people of changes. Nothing else waits for any of it.
func (a *activeMaster) startNotifying(ctx context.Context) error {
	followers, err := notify.New(ctx, notify.Config{
		Hooks: a.config.Notify, Trail: a.Trail, Store: a.Store, Client: notify.NewClient(), Log: a.log, Metrics: a.Metrics,
		Fleet: func() *fleet.Fleet { return a.Source.Head().Fleet }, Owner: a.ownerOf,
	})
	for _, follower := range followers {
		a.workers.Go(follower.Run)
	}
	if err != nil || !a.config.Forge.CommitStatus {
		return err
	}
	// A client sends one request at a time, so the one that finds approvals is not used.
	client, err := forge.New(a.config.Forge)
	if err != nil {
		return err
	}
	reporter, err := commitstatus.New(commitstatus.Config{Forge: client, Store: a.Store, Fleet: a.progressOfCommits, Log: a.log})
	if err == nil {
		a.workers.Go(reporter.Run)
	}
	return err
}

func (a *activeMaster) ownerOf(cluster, address string) string {
	listed := a.Source.Head().Fleet
	if current := a.Clusters.Loaded(cluster); current != nil {
		for _, resource := range current.Resources {
			if resource.Address.String() == address {
				return listed.Owner(resource.Address, current.Desired)
			}
		}
	}
	_, name, _ := strings.Cut(address, ".")
	return listed.NameOwner(name)
}

func (a *activeMaster) progressOfCommits() (now commitstatus.Fleet) {
	head := a.Source.Head()
	if head.Latest == nil {
		return now
	}
	now.Latest = head.Latest.ID
	for _, cluster := range a.Agents.Clusters(head.Fleet) {
		record, _ := a.Store.Releases.Get(cluster.Name)
		if cluster.Env != "" {
			now.Clusters = append(now.Clusters, commitstatus.Cluster{
				Env: cluster.Env, Status: a.Clusters.Status(cluster.Name), Recent: record.Recent, Result: a.Rollout.Result(cluster.Name), Observed: cluster.Mode == states.Observe,
			})
		}
		for _, credit := range record.Credits {
			if record.Commit == now.Latest && !slices.Contains(now.Released, credit.Commit.Commit) {
				now.Released = append(now.Released, credit.Commit.Commit)
			}
		}
	}
	return now
}
