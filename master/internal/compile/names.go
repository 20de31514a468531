package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

const maxNameBytes = 63

// Protected tells whether every agent protects the role. Each adds its own bootstrap superuser, its account and its configuration.
func Protected(role string) bool {
	return role == "postgres" || role == "replicator" || role == "rewind_user"
}

// onlyNamed tells whether a resource is unmanaged and has no other key than those.
func onlyNamed(v form.Value, ensure states.Ensure, keys ...string) bool {
	return ensure == states.Unmanaged && !slices.ContainsFunc(v.Node.Entries, func(e pillar.Entry) bool {
		return e.Key != "ensure" && !slices.Contains(keys, e.Key)
	})
}

// checkName refuses what PostgreSQL would cut short or could not store.
func checkName(v form.Value, name string) bool {
	switch {
	case name == "":
		v.Errorf("the name is empty")
	case strings.ContainsRune(name, 0):
		v.Errorf("the name holds a NUL, which PostgreSQL cannot store")
	case len(name) > maxNameBytes:
		v.Errorf("the name is %d bytes long and PostgreSQL keeps only %d; shorten it", len(name), maxNameBytes)
	default:
		return true
	}
	return false
}

// Identifier reads the name of something in PostgreSQL.
func Identifier(v form.Value) string {
	if name := v.Word(); name != "" && checkName(v, name) {
		return name
	}
	return ""
}

// pattern reads a name, a glob or a routine's signature. Only a name has a limit on its length.
func pattern(v form.Value) string {
	if strings.ContainsAny(v.Node.Text, `*?[(`) {
		return v.Word()
	}
	return Identifier(v)
}

// owner reads a role that is named and not changed, so it may be a protected one.
func (c *compiler) owner(v form.Value) string {
	name := Identifier(v)
	if !Protected(name) {
		c.needRole(v, name)
	}
	return name
}

// needChangeableRole is needRole for a role that gains or gives access.
func (c *compiler) needChangeableRole(v form.Value, name string) {
	if Protected(name) {
		v.Errorf("%q is a protected role, which cannot be joined or given members or privileges; use a group of your own", name)
		return
	}
	c.needRole(v, name)
}

func (c *compiler) needRole(v form.Value, name string) {
	if name == "" || states.PredefinedRole(name) {
		return
	}
	c.later(func() {
		if role, declared := c.Desired.Roles[name]; !declared {
			v.Errorf("role %q is not declared; %s", name, adviseOn(name, c.Desired.Roles, "users or groups"))
		} else if role.Ensure == states.Absent {
			v.Errorf("role %q is to be dropped (ensure: absent at %s); remove it here too", name, c.declared[name].At("ensure").Position)
		}
	})
}

func (c *compiler) needDatabase(v form.Value, name string) {
	if name == "" {
		return
	}
	c.later(func() {
		if database, declared := c.Desired.Databases[name]; !declared {
			v.Errorf("database %q is not declared; %s", name, adviseOn(name, c.Desired.Databases, "databases"))
		} else if database.Ensure == states.Absent {
			v.Errorf("database %q is to be dropped (ensure: absent); remove it here too", name)
		}
	})
}

// useSchema checks a schema that a grant or an extension names. It need not be declared.
func (c *compiler) useSchema(v form.Value, database, name string) {
	if refuseLedger(v, database, name) {
		return
	}
	c.later(func() {
		if c.Desired.Databases[database].Schemas[name].Ensure == states.Absent {
			v.Errorf("schema %q is to be dropped (ensure: absent); remove it here too", name)
		}
	})
}

func refuseLedger(v form.Value, database, schema string) bool {
	isLedger := database == states.LedgerDatabase && schema == states.LedgerSchema
	if isLedger {
		v.Errorf("schema %q in database %q holds the ledger and is protected; use another schema", schema, database)
	} else if schema == states.LookupSchema {
		v.Errorf("schema %q holds PgBouncer's lookup function and is protected; use another schema", schema)
	}
	return isLedger || schema == states.LookupSchema
}

func adviseOn[T any](name string, declared map[string]T, section string) string {
	if strings.Contains(name, ", ") {
		return "put a list in [ ]"
	}
	return form.Suggest(name, slices.Collect(maps.Keys(declared)), "add it under "+section+", with `ensure: unmanaged` if something else manages it")
}

func (c *compiler) later(check func()) { c.deferred = append(c.deferred, check) }

// forgetReferences returns a function that drops the references made after this call. An absent resource may keep its old keys, and
// those are not checked.
func (c *compiler) forgetReferences() func() {
	checks, memberships := len(c.deferred), len(c.memberships)
	return func() { c.deferred, c.memberships = c.deferred[:checks], c.memberships[:memberships] }
}
