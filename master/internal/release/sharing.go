package release

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/secretuse"
	"github.com/pgpillar/pgpillar/pillar/secrets"
)

// otherOwners are the other envs and teams whose claim to a user's secret is at least as good as its own.
type otherOwners struct{ envs, teams []string }

func (r otherOwners) exist() bool { return len(r.envs)+len(r.teams) > 0 }

func (c *Candidate) findSecretUses() (uses []secretuse.Use) {
	for _, user := range c.users() {
		for _, id := range secrets.IDsOf(c.Passwords[user], c.Cluster.Name, user) {
			uses = append(uses, secretuse.Use{ID: id, User: user})
		}
	}
	return uses
}

// sharing gives, by user, the rivals of those that have any.
func (d ReviewInput) sharing(ctx context.Context) (map[string]otherOwners, error) {
	shared := map[string]otherOwners{}
	err := d.eachNewSecret(ctx, func(use secretuse.Use, r otherOwners) {
		if earlier := shared[use.User]; r.exist() {
			shared[use.User] = otherOwners{sortedSet(earlier.envs, r.envs), sortedSet(earlier.teams, r.teams)}
		}
	})
	return shared, err
}

// FirstUses lists the secrets that the cluster has never had, and to which it has the best claim.
func (d ReviewInput) FirstUses(ctx context.Context) (uses []secretuse.Use, err error) {
	err = d.eachNewSecret(ctx, func(use secretuse.Use, r otherOwners) {
		if !r.exist() {
			uses = append(uses, use)
		}
	})
	return uses, err
}

// eachNewSecret passes over what the cluster has had in this env, for a user of the same team. Nobody else's copy can block that.
func (d ReviewInput) eachNewSecret(ctx context.Context, visit func(secretuse.Use, otherOwners)) error {
	if len(d.SecretUses) == 0 {
		return nil
	}
	env, had := d.Secrets.Had(d.Cluster.Name)
	for _, use := range d.SecretUses {
		own := slices.ContainsFunc(had[use.ID], func(user string) bool { return d.sameTeam(user, use.User) })
		if own && env == d.Env() {
			continue
		}
		// A cluster that moves to another env is compared only with today's users, who may have moved with it.
		holders := d.Secrets.Holders(use.ID)
		if own || len(holders) == 0 {
			var err error
			if holders, err = d.firstAskers(ctx, use); err != nil {
				return err
			}
		}
		visit(use, d.rivalsAmong(holders, use.User))
	}
	return nil
}

// firstAskers gives those who asked for a secret first and still do. Where that is not known, it gives all who ask for it.
func (d ReviewInput) firstAskers(ctx context.Context, use secretuse.Use) ([]secretuse.Holder, error) {
	all, err := d.Revision.holdersOfSecrets(ctx, d.Rules.Fleet)
	if err != nil || !d.rivalsAmong(all[use.ID], use.User).exist() {
		return nil, err
	}
	var first []secretuse.Holder
	for name, users := range d.Secrets.Waiting(use.ID) {
		cluster, unlisted := d.Rules.Fleet.Cluster(name)
		asking, broken := d.Revision.Compile(ctx, name)
		for _, user := range users {
			if unlisted == nil && broken == nil && slices.Contains(secrets.IDsOf(asking.Passwords[user], name, user), use.ID) {
				first = append(first, secretuse.Holder{Env: cluster.Env, User: user})
			}
		}
	}
	if first == nil {
		first = all[use.ID]
	}
	return first, ctx.Err()
}

func (d ReviewInput) sameTeam(a, b string) bool {
	return a == b || d.Rules.Fleet.NameOwner(a) == d.Rules.Fleet.NameOwner(b)
}

func (d ReviewInput) rivalsAmong(holders []secretuse.Holder, user string) (r otherOwners) {
	for _, holder := range holders {
		if holder.Env != d.Env() {
			r.envs = append(r.envs, holder.Env)
		}
		if !d.sameTeam(holder.User, user) {
			r.teams = append(r.teams, d.Rules.Fleet.NameOwner(holder.User))
		}
	}
	return r
}

// holdersOfSecrets lists who asks for each secret in this revision. It takes each cluster's env from the rules, so that
// a commit cannot relabel one to hide it. It passes over a cluster that does not compile, which gets no new secret either.
func (r *Revision) holdersOfSecrets(ctx context.Context, rules *fleet.Fleet) (map[secrets.ID][]secretuse.Holder, error) {
	result, _ := r.holders.LoadOrStore(rules, &once[map[secrets.ID][]secretuse.Holder]{})
	return result.(*once[map[secrets.ID][]secretuse.Holder]).get(ctx, func() (map[secrets.ID][]secretuse.Holder, error) {
		type held struct {
			id secrets.ID
			secretuse.Holder
		}
		holders, seen := map[secrets.ID][]secretuse.Holder{}, map[held]bool{}
		for _, candidate := range ForEach(r.Fleet.Clusters(), cap(r.compiling), func(cluster fleet.Cluster) *Candidate {
			candidate, _ := r.Compile(ctx, cluster.Name)
			return candidate
		}) {
			if candidate == nil {
				continue
			}
			env := candidate.listedIn(rules).Env
			for _, use := range candidate.SecretUses {
				if h := (held{use.ID, secretuse.Holder{Env: env, User: use.User}}); !seen[h] {
					seen[h], holders[use.ID] = true, append(holders[use.ID], h.Holder)
				}
			}
		}
		return holders, nil
	})
}

func sortedSet(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
