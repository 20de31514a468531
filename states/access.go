package states

import "slices"

// Matches tells whether a grant's name or glob covers a schema. Globs skip what is hidden.
func Matches(glob, name string, hidden bool) bool { return matchName(glob, name, hidden) }

// MatchesTable tells whether an entry of a grant's objects or except covers a table.
func MatchesTable(text, schema, name string, hidden bool) bool {
	return parsePattern(text).matches(nil, objectGroup{Schema: schema, Class: ClassTables}, objectRow{Name: name}, hidden)
}

// OnTables tells whether the grant gives a privilege on the tables that it covers.
func (g Grant) OnTables(privilege Privilege) bool {
	named := g.Privileges[ClassTables]
	return slices.Contains(named, All) || slices.Contains(named, privilege) || slices.Contains(g.Access.privileges()[ClassTables], privilege)
}
