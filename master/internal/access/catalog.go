package access

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// checkCatalog refuses a catalog that no real server has, because it could cause a panic or an endless recursion.
func checkCatalog(catalog protocol.Catalog) error {
	if err := checkMemberships(catalog); err != nil {
		return err
	}
	for _, database := range catalog.Databases {
		if err := checkRelations(database); err != nil {
			return fmt.Errorf("database %q: %w", database.Name, err)
		}
	}
	return nil
}

// checkMemberships takes away the roles that have no members, until none is left or only cycles are.
func checkMemberships(catalog protocol.Catalog) error {
	if len(catalog.Roles[databaseOwner].MemberOf) > 0 {
		return fmt.Errorf("%s is a member of another role", databaseOwner)
	}
	members := map[string]int{}
	for _, role := range catalog.Roles {
		for _, m := range role.MemberOf {
			members[m.Group]++
		}
	}
	var free []string
	for name := range catalog.Roles {
		if members[name] == 0 {
			free = append(free, name)
		}
	}
	for ; len(free) > 0; free = free[1:] {
		for _, m := range catalog.Roles[free[0]].MemberOf {
			if members[m.Group]--; members[m.Group] == 0 {
				delete(members, m.Group)
				free = append(free, m.Group)
			}
		}
	}
	if len(members) > 0 {
		return errors.New("its memberships form a cycle")
	}
	return nil
}

func checkRelations(database protocol.CatalogDatabase) error {
	for i := range database.Relations {
		r := &database.Relations[i]
		for _, acl := range append(slices.Collect(maps.Values(r.Columns)), r.ACL) {
			if acl < 0 || acl >= len(database.ACLs) {
				return fmt.Errorf("%s has an unknown ACL", nameOf(r))
			}
		}
	}
	return nil
}
