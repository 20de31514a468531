package states

import (
	"cmp"
	"maps"
	"slices"
)

// interest is what must be read in a database, besides every ACL.
type interest struct {
	// everything is for a description.
	everything                 bool
	schemas, columns, patterns []string
	types                      []Type
	policies                   bool
	// leavers are the roles that have left the pillar and have rights outside the six classes, on parameters perhaps.
	leavers    []uint32
	parameters bool
}

// interestsOf names the databases to enter: those that are declared, the templates of those that are
// yet to be created, and those in which a remembered line may have left something. Desired is nil for all.
func interestsOf(desired *Desired, memory Memory, databases map[string]databaseRow) map[string]interest {
	all := map[string]interest{}
	if desired == nil {
		for name := range databases {
			all[name] = interest{everything: true}
		}
	} else {
		all = desired.interests(memory, databases)
	}
	maps.DeleteFunc(all, func(name string, _ interest) bool { return !databases[name].open() })
	return all
}

func (d Desired) interests(memory Memory, databases map[string]databaseRow) map[string]interest {
	all, renamed := map[string]interest{}, memory.renamedDatabases(databases)
	drops := countOf(d.Roles, func(r Role) bool { return r.Ensure == Absent }) > 0
	for name, want := range d.Databases {
		if _, exists := databases[name]; !exists {
			name = want.Template
		}
		if want.Ensure != Absent {
			all[name] = interest{types: union(all[name].types, want.types()), policies: drops}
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

// followLeavers takes an interest in the databases where a role that has left still has rights. It lists those to read, or to read again.
func (s *Snapshot) followLeavers(desired Desired) (names []string) {
	for _, held := range s.holdings {
		_, declared := desired.Roles[held.Role]
		name, other := cmp.Or(held.Database, LedgerDatabase), otherRights(held.Catalog) != ""
		if declared || !held.Granted || !slices.Contains(s.leavers, held.Role) || held.Database == "" && !other || !s.databases[name].open() {
			continue
		}
		in, entered := s.interests[name]
		if other {
			in.leavers, in.parameters = append(in.leavers, s.roles[held.Role].OID), in.parameters || held.Catalog == "pg_parameter_acl"
		}
		if s.interests[name] = in; (other || !entered) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
