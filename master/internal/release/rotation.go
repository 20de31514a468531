package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

// Rotation is a generated password as Vault has it, with what the pillar asks of it.
type Rotation struct {
	*secrets.Rotation
	pillar.Schedule
	// Vault stores the rotation's steps.
	Vault RotationWriter
}

// RotationWriter is the methods of a secrets.Rotation that write to Vault.
type RotationWriter interface {
	Begin(ctx context.Context, login string) error
	Publish(ctx context.Context) error
	Advance(ctx context.Context, step secrets.RotationStep) error
}

// Progress is what may be kept and shown of a rotation.
type Progress struct {
	Step secrets.RotationStep
	// Login is the one that is published, and Old the one that it takes over from.
	Login, Old string
	// Due is when there is next something to do, or zero for never.
	Due time.Time
}

// Progress is due at once if the pillar no longer allows the published login. That is how overlap is turned on and off.
func (r Rotation) Progress() Progress {
	p := Progress{Step: r.Step, Login: r.Login, Old: r.From, Due: r.Since}
	if r.Login == r.From {
		p.Old = r.To // The secret has been rolled back.
	}
	switch {
	case r.Step == secrets.RotationDraining:
		p.Due = r.Since.Add(cmp.Or(r.Grace, compile.DefaultGrace))
	case r.Step != secrets.RotationDone:
	case r.Overlap == (r.Login == r.User):
		p.Due = time.Unix(0, 0)
	case r.Every > 0:
		p.Due = r.Published.Add(r.Every)
	default:
		p.Due = time.Time{}
	}
	return p
}

// Next is the login that gets the next password.
func (r Rotation) Next() string {
	if !r.Overlap {
		return r.User
	}
	logins := states.Logins(r.User)
	return logins[(slices.Index(logins, r.Login)+1)%len(logins)]
}

// Overtaken tells whether the rotation is pending for a login that has since left the pillar.
func (r Rotation) Overtaken() bool {
	return r.Step == secrets.RotationPending && !r.Overlap && r.To != r.User && r.To != r.Login
}

// Rotation reads afresh where a user's generated password stands.
func (r *Releaser) Rotation(ctx context.Context, c *Candidate, user string, history History) (Rotation, error) {
	request := c.secretRequest(history)
	request.Refs = map[string]pillar.Secret{user: c.Passwords[user]}
	_, rotations, err := r.Secrets.ResolveRotations(ctx, request)
	if err == nil && rotations[user] == nil {
		err = fmt.Errorf("the password of %q has not been generated yet", user)
	}
	return Rotation{rotations[user], c.Passwords[user].Schedule, rotations[user]}, err
}

// Progress gives, by user, what the last reading of a cluster's secrets found.
func (r *Releaser) Progress(cluster string) map[string]Progress {
	found, _ := r.progress.Load(cluster)
	progress, _ := found.(map[string]Progress)
	return progress
}

func (c *Candidate) secretRequest(history History) secrets.Request {
	refs := c.Passwords
	if history.Skipped != nil {
		refs = maps.Clone(refs)
		for _, user := range history.Skipped {
			delete(refs, user)
		}
	}
	return secrets.Request{
		Cluster: c.Cluster.Name, Env: c.Cluster.Env, Refs: refs, Logins: c.logins,
		Generated: history.inUse(c), MaybeGenerated: history.maybeInUse(), Replace: history.Returning, Renamed: history.renamed(c),
	}
}

// logins lists a user's logins even without overlap, since one of them may still be in use.
func (c *Candidate) logins(user string) []string {
	return slices.DeleteFunc(states.Logins(user), func(name string) bool {
		role, declared := c.Desired.Roles[name]
		return declared && role.LoginOf != user || c.Desired.Roles[user].Ensure == states.Unmanaged
	})
}

// assignLogins decides each login's turn in roles, and moves each password to the role that gets it.
func (c *Candidate) assignLogins(rotations map[string]*secrets.Rotation, roles map[string]states.Role, passwords map[string]secret.Text) map[string]Progress {
	progress := map[string]Progress{}
	for user, found := range rotations {
		rotation := Rotation{Rotation: found, Schedule: c.Passwords[user].Schedule}
		rotation.decide(roles, passwords)
		if p := rotation.Progress(); !p.Due.IsZero() {
			progress[user] = p
		}
	}
	return progress
}

// decide leaves the password of a login that drains alone, since Vault no longer has it.
func (r Rotation) decide(roles map[string]states.Role, passwords map[string]secret.Text) {
	user, open := roles[r.User], []string{r.Login}
	delete(passwords, r.User)
	passwords[r.Login] = r.Password
	if r.Step == secrets.RotationPending && !r.Overtaken() {
		open, passwords[r.To] = append(open, r.From, r.To), r.Pending
	} else if r.Step == secrets.RotationDraining {
		open = append(open, r.From, r.To)
	}
	for _, name := range append(states.Logins(r.User), r.User) {
		role, isOpen := user, slices.Contains(open, name)
		if name != r.User {
			if !r.Overlap && !isOpen && !slices.Contains(r.Abandoned, name) && (r.Step != secrets.RotationClosing || name != r.Progress().Old) {
				continue
			}
			role = user.AsLogin(r.User)
			role.RenamedFrom = roles[name].RenamedFrom
		}
		if role.LoginSlot, role.Password, role.Cutoff = "", nil, r.Cutoffs[name]; !isOpen {
			role.LoginSlot, role.Password = states.Idle, &states.Password{None: true}
		}
		roles[name] = role
	}
}

// Sharer names a user of other, if there is one, that gets its password from the same place as c's user.
func (c *Candidate) Sharer(user string, other *Candidate) string {
	place := func(of *Candidate, user string) [2]string {
		ref := of.Passwords[user]
		return [2]string{strings.Trim(ref.VaultPath(of.Cluster.Name, user), "/"), cmp.Or(ref.Key, "password")}
	}
	own := place(c, user)
	for _, name := range other.users() {
		if place(other, name) == own && (name != user || other.Cluster.Name != c.Cluster.Name) {
			return name
		}
	}
	return ""
}
