package states_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states"
)

func TestWhatNoValidPillarGivesIsRefused(t *testing.T) {
	role := func(name string, r states.Role) states.Desired {
		return states.Desired{Roles: map[string]states.Role{name: r}}
	}
	grant := func(g states.Grant) states.Desired {
		g.Database = "t"
		return states.Desired{Databases: map[string]states.Database{"t": {}}, Grants: map[string]states.Grant{"g": g}}
	}
	type privileges = map[states.Class][]states.Privilege
	for want, desired := range map[string]states.Desired{
		"63 bytes":          role(strings.Repeat("ж", 32), states.Role{}),
		"reserves":          role("public", states.Role{}),
		"predefined":        role("pg_monitor", states.Role{}),
		"NUL":               role("a", states.Role{Comment: new("a\x00'")}),
		"ensure cannot":     role("a", states.Role{Ensure: states.Disabled}),
		"is not declared":   grant(states.Grant{To: []string{"stranger"}}),
		"not a privilege":   grant(states.Grant{Privileges: privileges{"tables": {"SELECT ON x TO y; GRANT SELECT"}}}),
		"not a class":       grant(states.Grant{Privileges: privileges{"servers": {}}}),
		"no grant option":   grant(states.Grant{To: []string{states.Public}, GrantOption: true}),
		"deletion_policy":   {Databases: map[string]states.Database{"t": {Ensure: states.Absent}}},
		"system schema can": {Databases: map[string]states.Database{"t": {DatabaseObjects: states.DatabaseObjects{Schemas: map[string]states.Schema{"pg_catalog": {}}}}}},
	} {
		if err := desired.Check(nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
