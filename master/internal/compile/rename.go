package compile

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

// noteRename checks the renamed_from of a role, a database or a schema, which may be empty.
func (c *compiler) noteRename(v form.Value, at states.Address, ensure states.Ensure, old string) {
	if old == "" {
		return
	}
	v, former := v.At("renamed_from"), states.Address{Type: at.Type, Database: at.Database, Name: old}
	if at.Type == states.TypeGroup {
		former.Type = states.TypeUser // They share one name space.
	}
	first, twice := c.formerNames[former]
	switch {
	case old == at.Name:
		v.Errorf("this is the name that it has now; write the old name here, and the new one as the key")
	case ensure == states.Unmanaged:
		v.Errorf("what is unmanaged is not renamed; rename it by hand, or remove `ensure: unmanaged`")
	case isReserved(former) || isReserved(at):
		v.Errorf("%q cannot be renamed to %q, because one of the names is protected or reserved", old, at.Name)
	case twice:
		v.Errorf("%s also claims the old name %q; it can become only one of them", first, old)
	default:
		put(&c.formerNames, former, v.Position)
		c.later(func() {
			if c.declares(former) {
				v.Errorf("%q is still declared; remove its entry, or remove this key if the rename is done and the name is in new use", old)
			}
		})
	}
}

func isReserved(at states.Address) bool {
	switch at.Type {
	case states.TypeDatabase:
		return states.BuiltInDatabase(at.Name)
	case states.TypeSchema:
		return strings.HasPrefix(at.Name, "pg_") || at.Name == "information_schema" || at.Database == states.LedgerDatabase && at.Name == states.LedgerSchema
	}
	return Protected(at.Name) || states.PredefinedRole(at.Name) || at.Name == states.Public || at.Name == "none"
}

func (c *compiler) declares(at states.Address) (declared bool) {
	switch at.Type {
	case states.TypeDatabase:
		_, declared = c.Desired.Databases[at.Name]
	case states.TypeSchema:
		_, declared = c.Desired.Databases[at.Database].Schemas[at.Name]
	default:
		_, declared = c.Desired.Roles[at.Name]
		user := at.Name[:max(0, len(at.Name)-len("_a"))]
		declared = declared || c.Desired.Roles[user].Overlap && slices.Contains(states.Logins(user), at.Name)
	}
	return declared
}

// formerLogin is the name that a renamed user's login had. It is empty if that cannot have been one.
func (c *compiler) formerLogin(formerUser string, slot int) string {
	name := states.Logins(formerUser)[slot]
	_, claimed := c.formerNames[states.Address{Type: states.TypeUser, Name: name}]
	if _, declared := c.declared[name]; formerUser == "" || declared || claimed || len(name) > maxNameBytes {
		return ""
	}
	return name
}
