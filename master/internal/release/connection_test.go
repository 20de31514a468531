package release

import (
	"slices"
	"testing"
)

func TestAConnectionListsOnlyDatabasesThatAGrantOpens(t *testing.T) {
	c := candidate(t, `pgpillar:
  users: {app: }
  databases: {open: , closed: }
  grants:
    calls: {to: app, database: open, schemas: api, access: execute}
    nothing: {to: app, database: closed, objects: '*', privileges: {languages: []}}
    space: {to: app, objects: fast, privileges: {tablespaces: create}}
`)
	if found, err := c.Connection("app"); err != nil || !slices.Equal(found.Databases, []string{"open"}) {
		t.Errorf("the databases are %q: %v", found.Databases, err)
	}
}
