package compile

import (
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

func readAuthUser(c *compiler, v form.Value, at states.Address, _ *states.DatabaseObjects) {
	name := Identifier(v)
	c.needChangeableRole(v, name)
	c.later(func() {
		switch role, declared := c.Desired.Roles[name]; {
		case !declared && !states.PredefinedRole(name), Protected(name):
		case !role.Login:
			v.Errorf("%q is a group, and PgBouncer must log in as this role; name a user", name)
		case role.Ensure == states.Disabled:
			v.Warnf("%q is disabled, so nobody can log in through PgBouncer", name)
		case role.Overlap:
			v.Errorf("%q has alternating logins, and PgBouncer knows only one name; remove its `overlap`", name)
		}
	})
	c.Desired.PgBouncer.AuthUser = name
	c.record(v, at, c.Desired.PgBouncer)
}
