package compile

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

// DefaultGrace is the least time for which the previous login goes on working, unless the pillar names another.
const DefaultGrace = time.Hour

func (c *compiler) period(v form.Value) time.Duration {
	faults := c.report.Faults()
	d := v.Duration()
	if d < time.Second && c.report.Faults() == faults {
		v.Errorf("this must be at least 1s")
	}
	return d
}

func checkSchedule(v form.Value, s pillar.Schedule, generate bool) {
	switch grace := cmp.Or(s.Grace, DefaultGrace); {
	case !generate && s != pillar.Schedule{}:
		v.Errorf("only a generated password is rotated; add `generate: true`, or remove rotate_every, overlap and grace")
	case s.Overlap && s.Every > 0 && s.Every <= grace:
		v.At("rotate_every").Errorf("a rotation lasts at least its grace period of %s; rotate less often, or set a shorter `grace`", grace)
	}
}

// overlapping is a user whose logins are yet to be added.
type overlapping struct {
	at       form.Value
	password pillar.Secret
}

// addLogins comes after the checks of references, so that nothing in the pillar can name a login.
func (c *compiler) addLogins() {
	for _, o := range c.overlapping {
		user := o.at.Key
		role, at := c.Desired.Roles[user], o.at.At("password").At("overlap")
		for slot, name := range states.Logins(user) {
			fault := ""
			if other, taken := c.declared[name]; taken {
				fault = fmt.Sprintf("its login %q is also declared at %s; rename one of them", name, other.Position)
			} else if len(name) > maxNameBytes || states.PredefinedRole(name) {
				fault = fmt.Sprintf("its login cannot be named %q, as PostgreSQL keeps only %d bytes and reserves pg_; rename the user", name, maxNameBytes)
			} else if role.Ensure == states.Unmanaged {
				fault = "an unmanaged user cannot have alternating logins; remove this or `ensure: unmanaged`"
			}
			if fault != "" {
				at.Errorf("%s", fault)
				break
			}
			login := role.AsLogin(user)
			login.RenamedFrom = c.formerLogin(role.RenamedFrom, slot)
			c.Desired.Roles[name] = login
			put(&c.Memberships, [2]string{name, user}, at.Position)
			login.Password = role.Password // Only policies see this.
			c.record(o.at, states.Address{Type: states.TypeUser, Name: name}, viewRole(login, o.password))
		}
	}
}
