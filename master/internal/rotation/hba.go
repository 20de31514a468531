package rotation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
)

// notAdmitted is a wait that ends only when somebody changes or reloads pg_hba.conf.
type notAdmitted struct{ error }

// urgentLogin is the login that gets the new password after a leak. That cannot wait for pg_hba, so it stays with a login that
// clients use now unless the next one is known to serve them all.
func urgentLogin(r release.Rotation, cluster Observed) string {
	inUse := []string{r.Login}
	if old := r.Progress().Old; r.Step == secrets.RotationDraining && old != r.Login {
		inUse = append(inUse, old)
	}
	for _, login := range []string{r.Next(), r.Login, inUse[len(inUse)-1]} {
		declared := r.Overlap || login == r.User || login == r.Login
		if declared && !slices.ContainsFunc(inUse, func(old string) bool { return old != login && cluster.Admitted(r.User, old, login) != nil }) {
			return login
		}
	}
	return r.Login
}

// publishRefused is the move of a pending rotation whose new login is not admitted.
func publishRefused(r release.Rotation, why error) (Move, error) {
	switch {
	case r.Urgent:
		return Move{Begin: r.Login}, nil
	case r.Overlap && r.To == r.User: // Overlap was turned off, and then on again.
		return Move{To: secrets.RotationDone}, nil
	}
	return Move{}, why
}

// Admitted takes the roles from the primary, and the rules from each node.
func (o *observer) Admitted(user, from, to string) error {
	for _, n := range o.nodes {
		if n.Status.Error+n.Status.ServerError != "" {
			return unreachable(n.ID.Name)
		}
	}
	logins, err := o.primary.ReadLogins(o.ctx, user)
	if err != nil {
		return fmt.Errorf("reading pg_hba on %s: %w", o.primary.ID.Name, err)
	}
	for _, n := range o.nodes {
		server := logins.HBA
		if n.ID != o.primary.ID {
			if server, err = n.ReadHBA(o.ctx); err != nil {
				return fmt.Errorf("reading pg_hba on %s: %w", n.ID.Name, err)
			}
		}
		// Such an agent will never know, so to wait would end all rotation.
		if server.Denied {
			o.driver.Log.Warn("a rotation does not check pg_hba", "cluster", o.sent.Cluster, "node", n.ID.Name, "user", user, "why", server.Unread)
		} else if err := checkAdmitted(server, logins, user, from, to); err != nil {
			return notAdmitted{fmt.Errorf("pg_hba on %s: %w", n.ID.Name, err)}
		}
	}
	return nil
}

// checkAdmitted looks at the databases that the old login can connect to.
func checkAdmitted(server hba.Server, logins protocol.Logins, user, from, to string) error {
	old, exists := logins.Roles[from]
	if !exists {
		return nil // It has no clients.
	}
	if doubt := server.Doubt(); doubt != "" {
		return fmt.Errorf("it is unknown whether %s is admitted: %s", to, doubt)
	}
	if _, exists := logins.Roles[to]; !exists {
		return fmt.Errorf("%s is not a login of %s yet", to, user)
	}
	scope := hba.Scope{
		Databases: slices.DeleteFunc(slices.Clone(old.Connect), func(name string) bool { return logins.Databases[name].Closed }),
		Physical:  old.Replication || old.Superuser,
	}
	losses := server.Losses(logins.Login(from), logins.Login(to), scope)
	if losses == nil {
		return nil
	}
	parts := []string{losses[0].Explain(from, to)}
	for _, loss := range losses {
		parts = append(parts, loss.Remedy(user))
	}
	return errors.New(strings.Join(parts, "; ") + "; then reload")
}

// WaitsForHBA tells whether a rotation of the cluster is held up by pg_hba.
func (d *Driver) WaitsForHBA(cluster string) bool {
	s, found := d.schedules.Load(cluster)
	if !found {
		return false
	}
	progress := d.Secrets.Progress(cluster)
	for user, wait := range *s.(*schedule).waits.Load() {
		if _, underWay := progress[user]; underWay && errors.As(wait, new(notAdmitted)) {
			return true
		}
	}
	return false
}
