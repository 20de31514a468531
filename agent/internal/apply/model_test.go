package apply_test

import (
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/states"
)

// thing is an object of the random catalog, or a column of one.
type thing struct {
	class                       states.Class
	schema, name, column, owner string
}

// model says what a pillar means, in the manual's terms and with none of the planner's code.
type model struct {
	states.Desired
	// publicHad is what PUBLIC could do before the apply.
	publicHad func(thing, string) bool
}

func ended(at time.Time) bool { return !at.IsZero() && at.Before(time.Now()) }

func named(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, glob := strings.CutSuffix(pattern, "*")
		return pattern == name || glob && strings.HasPrefix(name, prefix)
	})
}

// says gives the privileges that a grant lists for a class, and whether it speaks of the class at all.
func says(g states.Grant, class states.Class) (words string, speaks bool) {
	if g.Access != "" {
		words = map[states.Class]string{"database": "CONNECT", "schema": "USAGE", "tables": "SELECT", "sequences": "SELECT"}[class]
	}
	if g.Access == states.Write {
		words += map[states.Class]string{"tables": " INSERT UPDATE DELETE", "sequences": " USAGE"}[class]
	}
	listed, speaks := g.Privileges[class]
	speaks = speaks || words != ""
	for _, privilege := range listed {
		words += " " + string(privilege)
	}
	return words, speaks
}

func inScope(g states.Grant, o thing) bool {
	switch o.class {
	case states.ClassDatabase:
		return true
	case states.ClassSchema:
		return named(g.Schemas, o.name)
	default:
		return named(g.Schemas, o.schema) && (g.Objects == nil || named(g.Objects, o.name)) && !named(g.Except, o.name)
	}
}

func gives(g states.Grant, o thing, privilege string) bool {
	words, _ := says(g, o.class)
	if o.class == states.ClassTables && g.Columns != nil && !slices.Contains(g.Columns, o.column) {
		return false
	}
	return !ended(g.Expires) && inScope(g, o) && (strings.Contains(words, privilege) || strings.Contains(words, "ALL"))
}

func (m model) direct(role string, o thing, privilege string, option bool) bool {
	for _, g := range m.Grants {
		if slices.Contains(g.To, role) && gives(g, o, privilege) && (g.GrantOption || !option) {
			return true
		}
	}
	return role == o.owner
}

func (m model) public(o thing, privilege string) bool {
	for _, g := range m.Grants {
		if _, speaks := says(g, o.class); speaks && slices.Contains(g.To, states.Public) && inScope(g, o) {
			return m.direct(states.Public, o, privilege, false)
		}
	}
	return m.publicHad(o, privilege)
}

func (m model) has(role string, o thing, privilege string, option bool) bool {
	if m.direct(role, o, privilege, option) || !option && m.public(o, privilege) {
		return true
	}
	declared := m.Roles[role]
	for group, membership := range declared.MemberOf {
		if (declared.Inherit == nil || *declared.Inherit) && !ended(membership.Expires) && m.has(group, o, privilege, option) {
			return true
		}
	}
	return false
}
