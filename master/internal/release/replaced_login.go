package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// checkLoginsReplaced blocks a release that ends a user's overlap with a password that is not generated, unless pg_hba admits
// the user wherever it admits the login in use. No rotation checks that change. The nodes are asked only if there is one.
func (r *Releaser) checkLoginsReplaced(ctx context.Context, review *Review, engine Engine) error {
	replaced := review.replacedLogins()
	if len(replaced) == 0 {
		return nil
	}
	catalog, err := engine.ReadCatalog(ctx, protocol.CatalogRequest{Database: "template0", HBA: true})
	if err != nil {
		return fmt.Errorf("finding the login that is in use: %w", err)
	}
	servers := map[string]hba.Server{}
	if r.ReadHBA != nil {
		servers = r.ReadHBA(ctx, review.Cluster.Name)
	} else if catalog.HBA != nil {
		servers["the server"] = *catalog.HBA
	}
	var blocks Blocked
	for _, login := range slices.Sorted(maps.Keys(replaced)) {
		for _, node := range slices.Sorted(maps.Keys(servers)) {
			if why := review.whyNotAdmitted(servers[node], catalog, login, replaced[login]); why != "" {
				blocks = append(blocks, fmt.Sprintf("user %q: its new password would disable the login %s; pg_hba on %s: %s", replaced[login], login, node, why))
			}
		}
	}
	return blocks.orNil()
}

// replacedLogins gives the user of each login that the plan retires in favour of a password that is not generated.
func (r *Review) replacedLogins() map[string]string {
	if !r.enforced() {
		return nil
	}
	changed, replaced := map[string]bool{}, map[string]string{}
	for _, step := range r.Plan.Steps {
		if step.Address.Type == states.TypeUser && !step.OnHBA() {
			changed[step.Address.Name] = true
		}
	}
	for user, password := range r.Passwords {
		role := r.Desired.Roles[user]
		if password.Kind == pillar.SecretGenerate || role.Ensure != states.Present {
			continue
		}
		for _, login := range append(states.Logins(user), states.Logins(cmp.Or(role.RenamedFrom, user))...) {
			if _, declared := r.Desired.Roles[login]; changed[login] && !declared {
				replaced[login] = user
			}
		}
	}
	return replaced
}

// whyNotAdmitted is empty if the user can serve the login's clients. It counts the lines and memberships that the release adds.
func (r *Review) whyNotAdmitted(server hba.Server, catalog protocol.Catalog, login, user string) string {
	present := user
	if _, exists := catalog.Roles[user]; !exists {
		present = r.Desired.Roles[user].RenamedFrom
	}
	from := hba.Login{Name: login, Groups: groupsOf(catalog, login)}
	if !catalog.Roles[login].Login || !from.Groups[present] || server.Denied {
		return ""
	}
	if doubt := server.Doubt(); doubt != "" {
		return fmt.Sprintf("it is unknown whether %s is admitted: %s", user, doubt)
	}
	to := hba.Login{Name: user, Groups: groupsOf(catalog, present)}
	delete(to.Groups, present)
	to.Groups[user] = true
	for group := range r.Desired.Roles[user].MemberOf {
		maps.Copy(to.Groups, groupsOf(catalog, group))
	}
	added := slices.DeleteFunc(r.Desired.HBALines(), func(line hba.Line) bool {
		return !slices.ContainsFunc(r.Plan.Steps, func(s states.Step) bool { return s.OnHBA() && strings.HasSuffix(s.SQL, line.String()) })
	})
	scope := hba.Scope{Databases: catalog.OpenDatabases, Physical: catalog.Roles[login].Replication}
	losses := server.WithLines(added, nil).Losses(from, to, scope)
	if losses == nil {
		return ""
	}
	parts := []string{losses[0].Explain(login, user)}
	for _, loss := range losses {
		parts = append(parts, loss.Remedy(user))
	}
	return strings.Join(parts, "; ") + "; then reload, and run `pgpillar apply`"
}
