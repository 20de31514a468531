package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// firstLogins chooses the login that a new secret names. That is the one that already logs in for the user, if there is one,
// because only a rotation checks that pg_hba admits another. The server is asked only if a secret is made.
func (c *Candidate) firstLogins(ctx context.Context, engine Engine) func(user string, logins []string) (string, error) {
	// No database's contents are needed, and template0 is never entered.
	read := sync.OnceValues(func() (protocol.Catalog, error) {
		return engine.ReadCatalog(ctx, protocol.CatalogRequest{Database: "template0"})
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
		for _, login := range logins {
			role := catalog.Roles[present(login)]
			if role.Login && (login == user || slices.ContainsFunc(role.MemberOf, func(m protocol.CatalogMembership) bool { return m.Group == present(user) })) {
				return login, nil
			}
		}
		return logins[0], nil
	}
}
