package states

import (
	"fmt"
	"maps"
	"slices"
)

// describeFuture gives a schema-wide grant if it can, and returns the requirements that this grant does not meet.
func (s *schemaObjects) describeFuture(h holder, at extent, privileges []Privilege) []requirement {
	if why := s.obstacle(h, at); why != "" {
		s.unmanage(h.role, "it gets %s on future %s in %s, which a grant cannot express: %s",
			joinEach(privileges, func(p Privilege) string { return string(p) }), s.class, s.place(), why)
		return at.requirements
	}
	open := slices.Clone(at.requirements)
	for i, group := range s.groups {
		if !group.Hidden {
			open[i] = mayCover
		}
	}
	scope := s.scope
	scope.Creators = at.creators
	s.addGrant(scope, h, s.class, privileges)
	return open
}

func (s *schemaObjects) place() string {
	return fmt.Sprintf("schema %q%s", s.schema.Name, inDatabase(s.database.Name))
}

// obstacle says how a schema-wide grant would differ from the default privileges, today or later. It is empty if in no way.
func (s *schemaObjects) obstacle(h holder, at extent) string {
	for i, group := range s.groups {
		if !group.Hidden && at.requirements[i] == mustNotCover {
			return "it lacks that on some existing ones"
		}
	}
	unnamed := slices.IndexFunc(at.creators, func(role string) bool { return !s.canName(role) })
	switch {
	case systemSchema(s.schema.Name):
		return "that is a system schema"
	case len(at.others) > 0:
		return fmt.Sprintf("it does not get that on those that %q creates", at.others[0])
	case unnamed >= 0:
		return fmt.Sprintf("their creator %q cannot be named", at.creators[unnamed])
	case s.class == ClassTables && s.secured != "" && s.planner.subjectToRowSecurity(h.role):
		return fmt.Sprintf("a grant passes over new parts of %q, which has row security", s.secured)
	}
	return ""
}

// publicMustBeListed tells whether PUBLIC's objects must be listed by name. A schema-wide grant to PUBLIC is exact, so it would revoke
// any default privilege that it does not include.
func (s *schemaObjects) publicMustBeListed() bool {
	public := holder{role: Public}
	for _, privilege := range s.supported(s.class) {
		at := s.extentOf(public, privilege)
		if len(at.creators) > 0 && (s.publicEverywhere || s.obstacle(public, at) != "") {
			s.note("what PUBLIC gets on future %s in %s stays as it is, since a grant cannot express it.", s.class, s.place())
			return true
		}
	}
	return false
}

// simplifyCreators omits the creators that a grant has by default, and declares the others. Memberships must be final.
func (d *describer) simplifyCreators() {
	members := map[string][]string{}
	for name, role := range d.Roles {
		for group := range role.MemberOf {
			members[group] = append(members[group], name)
		}
	}
	usual := map[string]map[string]bool{}
	for label, grant := range d.Grants {
		if len(grant.Creators) == 0 {
			continue
		}
		d.note("a grant with no `objects` stands for default privileges. It also reaches, at the next apply, what other roles than its creators make in its schemas.")
		owner := d.schemaOwners[[2]string{grant.Database, grant.Schemas[0]}]
		if usual[owner] == nil {
			usual[owner] = reachable(members, nil, owner)
		}
		if sameCreators(grant, usual[owner]) {
			grant.Creators = nil
			d.Grants[label] = grant
		}
		for _, creator := range grant.Creators {
			// Only the agent knows that the role is protected; the compiler needs it declared.
			if d.isProtected(creator) && creator != "postgres" {
				d.Roles[creator] = Role{Login: d.roles[creator].Login, Ensure: Unmanaged}
			}
		}
	}
}

// sameCreators leaves the recipient out of account, since it owns what it creates.
func sameCreators(grant Grant, usual map[string]bool) bool {
	named := map[string]bool{}
	for _, creator := range grant.Creators {
		named[creator] = true
	}
	if recipient := grant.To[0]; usual[recipient] {
		named[recipient] = true
	}
	return maps.Equal(named, usual)
}
