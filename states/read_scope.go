package states

import (
	"cmp"
	"maps"
	"slices"
)

// readScope is what must be read in a database, besides every ACL.
type readScope struct {
	// everything is set for an import.
	everything                 bool
	schemas, columns, patterns []string
	types                      []Type
	policies                   bool
	// removedRoles have left the pillar and hold rights outside the six classes. parameters is true if some are on parameters.
	removedRoles []uint32
	parameters   bool
}

// readScopesOf names the databases to enter: those that are declared, the templates of those that are
// yet to be created, and those in which a remembered grant may have left something. Desired is nil for all.
func readScopesOf(desired *Desired, memory Memory, databases map[string]databaseRow) map[string]readScope {
	all := map[string]readScope{}
	if desired == nil {
		for name := range databases {
			all[name] = readScope{everything: true}
		}
	} else {
		all = desired.readScopes(memory, databases)
	}
	maps.DeleteFunc(all, func(name string, _ readScope) bool { return !databases[name].open() })
	return all
}

func (d Desired) readScopes(memory Memory, databases map[string]databaseRow) map[string]readScope {
	all, renamed := map[string]readScope{}, memory.renamedDatabases(databases)
	drops := countOf(d.Roles, func(r Role) bool { return r.Ensure == Absent }) > 0
	for name, want := range d.Databases {
		if _, exists := databases[name]; !exists {
			name = want.Template
		}
		if want.Ensure != Absent {
			all[name] = readScope{types: Union(all[name].types, want.types()), policies: drops}
		}
	}
	note := func(database string, grant Grant) {
		if d.Databases[database].Ensure != Absent {
			in := all[database]
			in.schemas, in.columns = append(in.schemas, grant.Schemas...), append(in.columns, grant.Columns...)
			in.patterns = append(append(in.patterns, grant.Objects...), grant.Except...)
			all[database] = in
		}
	}
	for _, grant := range d.Grants {
		note(grant.Database, grant)
	}
	for _, past := range memory.withDisplaced(databases, nil).Grants {
		if !past.isFrom(d) || past.Was != "" && !past.Expires.IsZero() {
			note(cmp.Or(renamed[past.Database], past.Database), past.Grant)
		}
	}
	for name, past := range memory.Databases {
		if len(past.Public) > 0 {
			note(cmp.Or(renamed[name], name), Grant{})
		}
	}
	return all
}

// includeRemovedRoles adds the databases where a removed role still has rights, and lists those to read, or read again.
func (s *Snapshot) includeRemovedRoles(desired Desired) (names []string) {
	for _, held := range s.holdings {
		_, declared := desired.Roles[held.Role]
		name, other := cmp.Or(held.Database, LedgerDatabase), otherRights(held.Catalog) != ""
		if declared || !held.Granted || !slices.Contains(s.removedRoles, held.Role) || held.Database == "" && !other || !s.databases[name].open() {
			continue
		}
		in, entered := s.readScopes[name]
		if other {
			in.removedRoles, in.parameters = append(in.removedRoles, s.roles[held.Role].OID), in.parameters || held.Catalog == "pg_parameter_acl"
		}
		if s.readScopes[name] = in; (other || !entered) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
