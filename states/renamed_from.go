package states

import (
	"cmp"
	"fmt"
	"slices"
)

// renames are the resources that the server still has under another name than the pillar's.
//
// The plan is made for the server as it is, and renames last. So one that is refused or fails changes nothing else. For a role or a
// database, the desired state is given the present name. A schema is listed under its new name instead, because grants match it by glob.
type renames struct {
	// roles, databases and schemas map the pillar's names to the present ones. schemas is by the database's present name.
	roles, databases renaming
	schemas          map[string]renaming
	// refusals and doubts are by the address that the plan uses.
	refusals, doubts map[Address]string
}

// nameSpace is what is known of the roles, of the databases, or of one database's schemas.
type nameSpace struct {
	exists, managed func(name string) bool
	// successors maps a name to the one that a renamed_from has replaced it with, if the pillar no longer declares that.
	successors renaming
}

// renameVerdict has an empty present name if the resource is found, or is to be created, under the pillar's name.
type renameVerdict struct{ present, refusal, doubt string }

func (n nameSpace) judge(name, from string, ensure Ensure) renameVerdict {
	const both = "it is not renamed, because both %q and %q exist; drop or rename one of them by hand, or remove renamed_from"
	switch successor := n.successors[name]; {
	case ensure == Absent || ensure == Unmanaged:
	case from == "" && successor != "" && n.exists(successor) && !n.exists(name):
		return renameVerdict{present: successor, refusal: fmt.Sprintf("the server has it as %q, so no empty one is created; add `renamed_from: %s` to rename it", successor, successor)}
	case from == "" || !n.exists(from):
	case !n.exists(name):
		return renameVerdict{present: from}
	case !n.managed(name):
		return renameVerdict{present: from, refusal: fmt.Sprintf(both, from, name)}
	case n.managed(from):
		return renameVerdict{refusal: fmt.Sprintf(both, from, name)}
	default:
		return renameVerdict{doubt: fmt.Sprintf("%q exists too, is not managed, and is left alone; if the rename is done, remove renamed_from", from)}
	}
	return renameVerdict{}
}

func has[V any](all map[string]V) func(string) bool {
	return func(name string) bool { _, found := all[name]; return found }
}

func successorsOf[Past, Declared any](past map[string]Past, from func(Past) string, declared map[string]Declared) renaming {
	successors := renaming{}
	for name, one := range past {
		if from(one) != "" && !has(declared)(name) {
			successors[from(one)] = name
		}
	}
	return successors
}

func findRenames(desired Desired, s *Snapshot, options Options) renames {
	r := renames{roles: renaming{}, databases: renaming{}, schemas: map[string]renaming{}, refusals: map[Address]string{}, doubts: map[Address]string{}}
	r.findRoles(desired, s, options.Memory)
	databases := options.Memory.databaseNames(desired, s.databases)
	for name, want := range desired.Databases {
		verdict := databases.judge(name, want.RenamedFrom, want.Ensure)
		present := cmp.Or(verdict.present, name)
		r.note(r.databases, name, databaseAddress(present), verdict)
		if c := s.contents[present]; c != nil && len(want.Schemas) > 0 {
			past := options.Memory.Databases[present]
			if options.Memory.System != options.System || past.OID != s.databases[present].OID {
				past = past.withoutOIDs()
			}
			r.findSchemas(present, want.Schemas, c, past)
		}
	}
	return r
}

func (r renames) note(into renaming, name string, address Address, verdict renameVerdict) {
	if verdict.present != "" {
		into[name] = verdict.present
	}
	if verdict.refusal != "" {
		r.refusals[address] = verdict.refusal
	}
	if verdict.doubt != "" {
		r.doubts[address] = verdict.doubt
	}
}

func (r renames) findRoles(desired Desired, s *Snapshot, memory Memory) {
	roles := nameSpace{has(s.roles), has(memory.Roles), successorsOf(memory.Roles, func(past pastRole) string { return past.From }, desired.Roles)}
	for name, want := range desired.Roles {
		verdict := roles.judge(name, want.RenamedFrom, want.Ensure)
		isLogin := func(row membershipRow) bool {
			return row.Member == verdict.present && (row.Group == want.LoginOf || slices.Contains(Logins(row.Group), row.Member))
		}
		// A role that only has the name of a former login is somebody else's.
		if want.LoginOf == "" || verdict.present != "" && slices.ContainsFunc(s.memberships, isLogin) {
			r.note(r.roles, name, want.Address(cmp.Or(verdict.present, name)), verdict)
		}
	}
}

func (m Memory) databaseNames(desired Desired, databases map[string]databaseRow) nameSpace {
	return nameSpace{
		exists: has(databases), managed: func(name string) bool { return m.Databases[name].Control != controlNone },
		successors: successorsOf(m.Databases, func(past pastDatabase) string { return past.From }, desired.Databases),
	}
}

func (r renames) findSchemas(database string, declared map[string]Schema, c *contents, past pastDatabase) {
	managed := func(name string) bool {
		oid, known := past.Schemas[name]
		return known && (oid == 0 || oid == c.schemas[name].OID)
	}
	schemas, found := nameSpace{has(c.schemas), managed, successorsOf(past.SchemasFrom, func(from string) string { return from }, declared)}, renaming{}
	for name, want := range declared {
		verdict := schemas.judge(name, want.RenamedFrom, want.Ensure)
		if from := past.SchemasFrom[name]; from != "" && want.RenamedFrom == "" && want.Ensure == Present && !has(declared)(from) && past.Schemas[name] == c.schemas[from].OID {
			schemas.successors[name] = from // The ledger lists it under a name that it has not been given yet.
			verdict = schemas.judge(name, "", want.Ensure)
		}
		r.note(found, name, Address{TypeSchema, database, name}, verdict)
	}
	if len(found) > 0 {
		r.schemas[database] = found
	}
}

// inPresentDatabases is the desired state with each database under the name that the server has for it.
func (d Desired) inPresentDatabases(memory Memory, databases map[string]databaseRow) Desired {
	names, to := memory.databaseNames(d, databases), renaming{}
	for name, want := range d.Databases {
		if present := names.judge(name, want.RenamedFrom, want.Ensure).present; present != "" {
			to[name] = present
		}
	}
	return renames{databases: to}.desired(d)
}
