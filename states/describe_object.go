package states

import (
	"fmt"
	"slices"
)

// exceptRatio is how many objects a grant must cover for each one that it lists as an exception.
const exceptRatio = 3

// shelf is the objects of one class in one schema, present and future.
type shelf struct {
	*describer
	site   *site
	scope  Grant
	schema schemaRow
	class  Class
	kinds  []objectGroup
	future []defaultRow

	// rights has those of each of kinds.
	rights []map[right]bool
	// leavesPublic is set where not all that PUBLIC has can be said. A grant to it is exact, so then nothing is.
	leavesPublic bool
}

// demand says whether a grant covers a group of objects.
type demand byte

const (
	mustNotCover demand = iota
	mayCover
	mustCover
)

// spread is where a holder has a privilege: a demand for each group, and the creators whose future objects it gets.
type spread struct {
	demands  []demand
	creators []string
}

func (s *shelf) describe() {
	var entries acl
	for _, group := range s.kinds {
		s.rights, entries = append(s.rights, group.ACL.rights()), append(entries, group.ACL...)
	}
	for _, row := range s.future {
		entries = append(entries, row.ACL...)
	}
	publicByDefault := s.class == ClassRoutines || s.class == ClassTypes
	s.leavesPublic = !publicByDefault && slices.ContainsFunc(s.supported(s.class), func(p Privilege) bool {
		at := s.spreadOf(holder{role: Public}, p)
		return len(at.creators) > 0 && !s.coversAll(at)
	})
	if s.leavesPublic {
		s.note("what PUBLIC has on the %s in schema %q%s stays as it is: it gets more on future ones than on some existing ones.", s.class, s.schema.Name, inDatabase(s.site.Name))
	}
	for _, h := range s.holdersIn(entries) {
		if h.role != Public || !publicByDefault && !s.leavesPublic {
			s.describeHolder(h)
		}
	}
	if publicByDefault {
		s.describeClosed()
	}
	for _, group := range s.kinds {
		for _, object := range group.Objects {
			s.describeColumns(group, object)
		}
	}
}

// speaksOf is false for what PUBLIC has on the objects of PostgreSQL and of extensions, which is theirs to say.
func (s *shelf) speaksOf(h holder, group objectGroup) bool {
	return h.role != Public || !s.leavesPublic && !group.Hidden && !s.schema.Hidden && !systemSchema(s.schema.Name)
}

// describeHolder gives one grant for the privileges that are spread alike.
func (s *shelf) describeHolder(h holder) {
	alike(s.supported(s.class), func(p Privilege) spread { return s.spreadOf(h, p) }, func(at spread, privileges []Privilege) {
		if len(at.creators) > 0 {
			at.demands = s.describeFuture(h, at, privileges)
		}
		for _, scope := range s.scopes(at.demands) {
			s.give(scope, h, s.class, privileges)
		}
	})
}

// alike calls use once for each distinct value that the privileges have.
func alike[T any](privileges []Privilege, value func(Privilege) T, use func(T, []Privilege)) {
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

func (s *shelf) spreadOf(h holder, privilege Privilege) spread {
	at := spread{demands: make([]demand, len(s.kinds))}
	for i, group := range s.kinds {
		switch {
		case h.needs(s.rights[i], group.Owner, "", privilege) && s.speaksOf(h, group):
			at.demands[i] = mustCover
		case h.has(s.rights[i], group.Owner, privilege):
			at.demands[i] = mayCover
		}
	}
	for _, row := range s.future {
		if h.needs(row.ACL.rights(), row.Creator, "", privilege) {
			at.creators = append(at.creators, row.Creator)
		}
	}
	return at
}

// coversAll tells whether a schema-wide grant would change no existing object.
func (s *shelf) coversAll(at spread) bool {
	for i, group := range s.kinds {
		if !group.Hidden && at.demands[i] == mustNotCover {
			return false
		}
	}
	return !systemSchema(s.schema.Name)
}

// describeFuture gives a schema-wide grant if there can be one, and returns the demands that it leaves open.
func (s *shelf) describeFuture(h holder, at spread, privileges []Privilege) []demand {
	if !s.coversAll(at) {
		s.unmanage(h.role, "it gets %s on future %s in schema %q%s and lacks that on some existing ones, which a grant cannot express",
			joinEach(privileges, func(p Privilege) string { return string(p) }), s.class, s.schema.Name, inDatabase(s.site.Name))
		return at.demands
	}
	open := slices.Clone(at.demands)
	for i, group := range s.kinds {
		if !group.Hidden {
			open[i] = mayCover
		}
	}
	scope := s.scope
	if !slices.Equal(at.creators, []string{s.site.actualOwner(s.schema.Owner)}) {
		scope.Creators = at.creators
	}
	for _, creator := range scope.Creators {
		// Only the agent knows that the role is protected; the compiler needs it declared.
		if s.isProtected(creator) && creator != "postgres" {
			s.Roles[creator] = Role{Login: s.roles[creator].Login, Ensure: Unmanaged}
		}
	}
	s.give(scope, h, s.class, privileges)
	return open
}

// describeClosed describes the routines or types that PUBLIC has been shut out of.
func (s *shelf) describeClosed() {
	public, demands := holder{role: Public}, make([]demand, len(s.kinds))
	for i, group := range s.kinds {
		if s.speaksOf(public, group) && !public.has(s.rights[i], group.Owner, s.class.Privileges()[0]) {
			demands[i] = mustCover
		}
	}
	for _, scope := range s.scopes(demands) {
		s.give(scope, public, s.class, []Privilege{})
	}
}

// scopes gives the shortest way to choose the objects: by name, or all but a few.
func (s *shelf) scopes(demands []demand) (scopes []Grant) {
	if !slices.Contains(demands, mustCover) {
		return nil
	}
	var named, covered, excepted []string
	for i, group := range s.kinds {
		switch {
		// Of a system schema, the snapshot has only the objects with a list of their own.
		case demands[i] == mustCover && (group.Hidden || systemSchema(s.schema.Name)):
			named = append(named, s.patterns(group)...)
		case demands[i] == mustCover:
			covered = append(covered, s.patterns(group)...)
		case demands[i] == mustNotCover && !group.Hidden:
			excepted = append(excepted, s.patterns(group)...)
		}
	}
	if scope := s.scope; len(covered) > 1 && len(excepted)*exceptRatio <= len(covered) {
		if scope.Except = slices.Sorted(slices.Values(excepted)); len(excepted) == 0 {
			slices.Sort(named)
			scope.Objects, named = append([]string{"*"}, named...), nil
		}
		scopes, covered = append(scopes, scope), nil
		s.note("a grant with `except` or `objects: \"*\"` also reaches the objects that are created later; list the objects to prevent that.")
	}
	if scope := s.scope; len(named)+len(covered) > 0 {
		scope.Objects = slices.Sorted(slices.Values(append(named, covered...)))
		scopes = append(scopes, scope)
	}
	return scopes
}

func (s *shelf) patterns(group objectGroup) []string {
	patterns := make([]string, len(group.Objects))
	for i, object := range group.Objects {
		if patterns[i] = exactly(object.Name, group.Hidden); s.class == ClassRoutines {
			patterns[i] += "(" + object.Arguments + ")"
		}
	}
	return patterns
}

func (s *shelf) describeColumns(group objectGroup, object objectRow) {
	columns := s.site.columnsOf(group, object)
	var list acl
	for _, column := range columns {
		list = append(list, column.ACL.onColumn(column.Name)...)
	}
	if len(list) == 0 {
		return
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
			if scope := s.scope; len(names) > 0 {
				scope.Objects, scope.Columns = []string{exactly(object.Name, group.Hidden)}, names
				s.give(scope, h, ClassTables, privileges)
			}
		})
	}
}
