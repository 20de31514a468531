package states

import (
	"fmt"
	"slices"
)

// schemaObjects is the objects of one class in one schema, present and future.
type schemaObjects struct {
	*describer
	database *databaseState
	scope    Grant
	schema   schemaRow
	class    Class
	groups   []objectGroup
	future   []defaultRow
	// secured names a table whose row security a new table here could be a way around.
	secured string

	// rights has the rights of each of groups.
	rights []map[right]bool
	// defaults has, for each role that is seen to create here, the rights that its next object gets.
	defaults map[string]map[right]bool
}

// requirement says whether a grant must, may or must not cover a group of objects.
type requirement byte

const (
	mustNotCover requirement = iota
	mayCover
	mustCover
)

// extent is where a holder has a privilege.
type extent struct {
	// requirements has one for each group.
	requirements []requirement
	// creators are the roles whose future objects it gets, and others those whose future objects it does not get.
	creators, others []string
}

func (s *schemaObjects) describe() {
	var entries acl
	s.defaults = map[string]map[right]bool{}
	for _, group := range s.groups {
		s.rights, entries = append(s.rights, group.ACL.rights()), append(entries, group.ACL...)
		if !group.Hidden {
			s.defaults[group.Owner] = nil
		}
	}
	for _, row := range s.future {
		s.defaults[row.Creator], entries = row.ACL.rights(), append(entries, row.ACL...)
	}
	publicByDefault := s.class == ClassRoutines || s.class == ClassTypes
	for _, h := range s.holdersIn(entries) {
		if h.role != Public || !publicByDefault {
			s.describeHolder(h)
		}
	}
	if publicByDefault {
		s.describeClosed()
	}
	s.describeColumns()
}

// shouldDescribe is false for PUBLIC's rights on the objects of PostgreSQL and of extensions.
func (s *schemaObjects) shouldDescribe(h holder, group objectGroup) bool {
	return h.role != Public || !group.Hidden && !s.schema.Hidden && !systemSchema(s.schema.Name)
}

// describeHolder gives one grant for each set of privileges that have the same extent.
func (s *schemaObjects) describeHolder(h holder) {
	byName := h.role == Public && s.publicMustBeListed()
	groupPrivileges(s.supported(s.class), func(p Privilege) extent { return s.extentOf(h, p) }, func(at extent, privileges []Privilege) {
		if len(at.creators) > 0 && !byName {
			at.requirements = s.describeFuture(h, at, privileges)
		}
		s.giveByName(h, at.requirements, privileges)
	})
}

// groupPrivileges calls use once for each distinct value that the privileges have.
func groupPrivileges[T any](privileges []Privilege, value func(Privilege) T, use func(T, []Privilege)) {
	var keys []string
	values, sharing := map[string]T{}, map[string][]Privilege{}
	for _, privilege := range privileges {
		v := value(privilege)
		key := fmt.Sprintf("%#v", v)
		if sharing[key] = append(sharing[key], privilege); len(sharing[key]) == 1 {
			keys, values[key] = append(keys, key), v
		}
	}
	for _, key := range keys {
		use(values[key], sharing[key])
	}
}

func (s *schemaObjects) extentOf(h holder, privilege Privilege) extent {
	at := extent{requirements: make([]requirement, len(s.groups))}
	for i, group := range s.groups {
		switch {
		case h.needs(s.rights[i], group.Owner, "", privilege) && s.shouldDescribe(h, group) && (group.Hidden || !s.isGivenEverywhere(s.scope.Schemas[0], classRight{s.class, h, privilege})):
			at.requirements[i] = mustCover
		case h.has(s.rights[i], group.Owner, privilege):
			at.requirements[i] = mayCover
		}
	}
	for _, creator := range sortedKeys(s.defaults) {
		switch {
		case h.needs(s.defaults[creator], creator, "", privilege):
			at.creators = append(at.creators, creator)
		case creator != h.role && !h.has(s.defaults[creator], creator, privilege):
			at.others = append(at.others, creator)
		}
	}
	return at
}

// describeClosed describes the routines or types on which PUBLIC's default privilege was revoked.
func (s *schemaObjects) describeClosed() {
	public, requirements := holder{role: Public}, make([]requirement, len(s.groups))
	if s.everywhere[classRight{class: s.class, holder: public}] {
		return
	}
	for i, group := range s.groups {
		if s.shouldDescribe(public, group) && !public.has(s.rights[i], group.Owner, s.class.Privileges()[0]) {
			requirements[i] = mustCover
		}
	}
	s.giveByName(public, requirements, []Privilege{})
}

// giveByName lists the objects however many they are, since a glob would also reach those that are created later.
func (s *schemaObjects) giveByName(h holder, requirements []requirement, privileges []Privilege) {
	scope := s.scope
	for i, group := range s.groups {
		if requirements[i] != mustCover {
			continue
		}
		for _, object := range group.Objects {
			scope.Objects = append(scope.Objects, objectPattern(s.class, object))
		}
	}
	if len(scope.Objects) > 0 {
		slices.Sort(scope.Objects)
		s.addGrant(scope, h, s.class, privileges)
	}
}

// columnGrant is a holder's privileges on the same columns of some tables.
type columnGrant struct {
	holder
	privileges      []Privilege
	columns, tables []string
}

func (s *schemaObjects) describeColumns() {
	var grants []columnGrant
	places := map[string]int{}
	for _, group := range s.groups {
		for _, object := range group.Objects {
			for _, g := range s.columnGrants(group, object) {
				key := fmt.Sprintf("%#v", g)
				if _, seen := places[key]; !seen {
					places[key], grants = len(grants), append(grants, g)
				}
				grants[places[key]].tables = append(grants[places[key]].tables, objectPattern(s.class, object))
			}
		}
	}
	for _, g := range grants {
		if s.class == ClassSequences {
			s.unmanage(g.role, "a pillar cannot express its rights on the columns of sequence %q in %s", g.tables[0], s.place())
			continue
		}
		scope := s.scope
		scope.Objects, scope.Columns = slices.Sorted(slices.Values(g.tables)), g.columns
		s.addGrant(scope, g.holder, ClassTables, g.privileges)
	}
}

// columnGrants gives those of one relation, and leaves their tables out.
func (s *schemaObjects) columnGrants(group objectGroup, object objectRow) (grants []columnGrant) {
	columns := s.database.columnsOf(group, object)
	var list acl
	for _, column := range columns {
		list = append(list, column.ACL.onColumn(column.Name)...)
	}
	if len(list) == 0 {
		return nil
	}
	rights := list.rights()
	for _, h := range s.holdersIn(list) {
		groupPrivileges(s.supported(ClassTables), func(privilege Privilege) (names []string) {
			for _, column := range columns {
				if h.needs(rights, group.Owner, column.Name, privilege) && s.shouldDescribe(h, group) {
					names = append(names, column.Name)
				}
			}
			return names
		}, func(names []string, privileges []Privilege) {
			if len(names) > 0 {
				grants = append(grants, columnGrant{holder: h, privileges: privileges, columns: names})
			}
		})
	}
	return grants
}
