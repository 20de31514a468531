package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
)

// firstLogins chooses the login that a new secret names. That is the first of the logins, unless another is in use and pg_hba
// may not admit the first in its place. A rotation then moves on once it does. The server is asked only if a secret is made.
func (r *Releaser) firstLogins(ctx context.Context, c *Candidate, engine Engine) func(user string, logins []string) (string, error) {
	// No database's contents are needed, and template0 is never entered.
	read := sync.OnceValues(func() (protocol.Catalog, error) {
		return engine.ReadCatalog(ctx, protocol.CatalogRequest{Database: "template0", HBA: true})
	})
	ofNodes := sync.OnceValue(func() []hba.Server {
		if r.ReadHBA == nil {
			return nil
		}
		return slices.Collect(maps.Values(r.ReadHBA(ctx, c.Cluster.Name)))
	})
	return func(user string, logins []string) (string, error) {
		catalog, err := read()
		if err != nil {
			return "", fmt.Errorf("finding the login that is in use: %w", err)
		}
		present := func(name string) string {
			if _, exists := catalog.Roles[name]; exists {
				return name
			}
			return cmp.Or(c.Desired.Roles[name].RenamedFrom, name)
		}
		inUse := slices.IndexFunc(logins, func(login string) bool {
			return catalog.Roles[present(login)].Login && groupsOf(catalog, present(login))[present(user)]
		})
		if inUse <= 0 {
			return logins[0], nil
		}
		groups, role := groupsOf(catalog, present(user)), catalog.Roles[present(user)]
		groups[user] = true
		scope := hba.Scope{Databases: catalog.OpenDatabases, Physical: role.Replication || role.Superuser}
		refuses := func(s hba.Server) bool {
			return !s.Denied && (s.Doubt() != "" || s.Losses(hba.Login{Name: logins[inUse], Groups: groups}, hba.Login{Name: logins[0], Groups: groups}, scope) != nil)
		}
		if catalog.HBA == nil || refuses(*catalog.HBA) || slices.ContainsFunc(ofNodes(), refuses) {
			return logins[inUse], nil
		}
		return logins[0], nil
	}
}

// groupsOf has the role itself, and all that it is a member of.
func groupsOf(catalog protocol.Catalog, role string) map[string]bool {
	all := map[string]bool{role: true}
	for queue := []string{role}; len(queue) > 0; queue = queue[1:] {
		for _, m := range catalog.Roles[queue[0]].MemberOf {
			if !all[m.Group] {
				all[m.Group], queue = true, append(queue, m.Group)
			}
		}
	}
	return all
}
