package states

import (
	"fmt"
	"slices"
)

// columnGrant is a holder's privileges on the same columns of some tables.
type columnGrant struct {
	holder
	privileges      []Privilege
	columns, tables []string
}

func (s *shelf) describeColumns() {
	var grants []columnGrant
	places := map[string]int{}
	for _, group := range s.kinds {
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
		s.give(scope, g.holder, ClassTables, g.privileges)
	}
}

// columnGrants gives those of one relation, and leaves their tables out.
func (s *shelf) columnGrants(group objectGroup, object objectRow) (grants []columnGrant) {
	columns := s.site.columnsOf(group, object)
	var list acl
	for _, column := range columns {
		list = append(list, column.ACL.onColumn(column.Name)...)
	}
	if len(list) == 0 {
		return nil
	}
	rights := list.rights()
	for _, h := range s.holdersIn(list) {
		alike(s.supported(ClassTables), func(privilege Privilege) (names []string) {
			for _, column := range columns {
				if h.needs(rights, group.Owner, column.Name, privilege) && s.speaksOf(h, group) {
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
