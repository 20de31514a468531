package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Connection says how a user connects, but for the hosts.
func (c *Candidate) Connection(user string) (protocol.Connection, error) {
	role := c.Desired.Roles[user]
	if !role.Login || role.Ensure == states.Absent || role.Ensure == states.Disabled {
		return protocol.Connection{}, fmt.Errorf("the current release has no user %q that can log in; if it is new, `pgpillar status` says what it waits for", user)
	}
	user = cmp.Or(role.LoginOf, user)
	found := protocol.Connection{Cluster: c.Cluster.Name, User: user, Databases: c.databasesOf(user), Alternates: c.Desired.Roles[user].Overlap}
	ref, has := c.Passwords[user]
	switch found.Password.Place = protocol.Place(ref.Position); {
	case !has:
		found.Password.In = "none"
	case ref.Kind == pillar.SecretGenerate, ref.Kind == pillar.SecretVault:
		found.Password.In, found.Password.Path, found.Password.Key = "vault", ref.VaultPath(c.Cluster.Name, user), cmp.Or(ref.Key, "password")
	case ref.Kind == pillar.SecretExternal:
		found.Password.In, found.Password.Key = "external", ref.Key
	default:
		found.Password.In = "pillar"
	}
	return found, nil
}

// databasesOf lists those that the user or one of its groups owns, owns a schema in, or is given something in.
func (c *Candidate) databasesOf(user string) []string {
	groupsOf := map[string][]string{}
	for name, role := range c.Desired.Roles {
		groupsOf[name] = slices.AppendSeq(groupsOf[name], maps.Keys(role.MemberOf))
		for member := range role.Members {
			groupsOf[member] = append(groupsOf[member], name)
		}
	}
	acts := map[string]bool{}
	for next := []string{user}; len(next) > 0; next = next[1:] {
		if !acts[next[0]] {
			acts[next[0]], next = true, append(next, groupsOf[next[0]]...)
		}
	}
	databases := []string{}
	for name, database := range c.Desired.Databases {
		if acts[database.Owner] || slices.ContainsFunc(slices.Collect(maps.Values(database.Schemas)), func(s states.Schema) bool { return acts[s.Owner] }) {
			databases = append(databases, name)
		}
	}
	for _, grant := range c.Desired.Grants {
		if opensDatabase(grant) && slices.ContainsFunc(grant.To, func(role string) bool { return acts[role] }) {
			databases = append(databases, grant.Database)
		}
	}
	slices.Sort(databases)
	return slices.Compact(databases)
}

// opensDatabase is false for a grant that belongs to the whole cluster, or that gives nothing.
func opensDatabase(grant states.Grant) bool {
	return grant.Database != "" && (grant.Access != "" || grant.Names(func(class states.Class) bool { return len(grant.Privileges[class]) > 0 }))
}

// secretExtras gives the keys that a new secret has beside its password. It asks the engine once, on first use, and leaves out what is not known.
func (c *Candidate) secretExtras(ctx context.Context, engine Engine) func(user string) map[string]string {
	endpoints := sync.OnceValues(func() (protocol.Endpoints, error) { return engine.Endpoints(ctx) })
	return func(user string) map[string]string {
		extras := map[string]string{}
		if found, err := endpoints(); err == nil {
			extras["hosts"], extras["port"] = strings.Join(found.Hosts, ","), found.Port()
		}
		if databases := c.databasesOf(user); len(databases) == 1 {
			extras["database"] = databases[0]
		}
		maps.DeleteFunc(extras, func(_, value string) bool { return value == "" })
		return extras
	}
}
