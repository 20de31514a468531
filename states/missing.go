package states

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// scope is the objects among which a declared grant's names are looked for.
type scope struct {
	*databaseState
	rule   *rule
	groups []objectGroup
}

func (s *databaseState) scopeOf(r *rule, groupsIn map[string][]objectGroup) scope {
	in := scope{databaseState: s, rule: r}
	for _, schema := range sortedKeys(r.schemas) {
		for _, group := range groupsIn[schema] {
			if r.names(group.Class) {
				in.groups = append(in.groups, group)
			}
		}
	}
	return in
}

func (in scope) has(matches func(objectGroup, objectRow) bool) bool {
	return slices.ContainsFunc(in.groups, func(g objectGroup) bool {
		return slices.ContainsFunc(g.Objects, func(o objectRow) bool { return matches(g, o) })
	})
}

// checkNames reports the names in a database's grants that match nothing.
func (p *planner) checkNames(s *databaseState, rules []*rule) {
	groupsIn := map[string][]objectGroup{}
	for _, group := range s.groups {
		groupsIn[group.Schema] = append(groupsIn[group.Schema], group)
	}
	exceptions := newExceptions(s)
	for _, r := range rules {
		if r.ended() || r.serials || r.bypassesRLS || r.heir != nil || r.Names(Class.Schemaless) {
			continue
		}
		for _, glob := range r.Schemas {
			if !r.schemas[glob] && !slices.ContainsFunc(sortedKeys(r.schemas), func(name string) bool { return s.schemas[name].matches(glob) }) {
				p.warn(r.address, "no schema in database %q matches %q yet; it is granted once one appears%s", s.Name, glob, s.suggestSchema(glob))
			}
		}
		if !r.schemaWide() {
			in := s.scopeOf(r, groupsIn)
			p.keepExcepted(in, exceptions)
			p.warnOfMissing(in)
			p.checkExceptions(in)
		}
	}
}

// suggestSchema is the end of a sentence about a name that matches none.
func (s *databaseState) suggestSchema(typed string) string {
	for _, name := range sortedKeys(s.schemas) {
		if !isGlob(typed) && levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)) <= max(1, len(typed)/4) {
			return "; did you mean " + quote(name) + "?"
		}
	}
	return ""
}

func (p *planner) warnOfMissing(in scope) {
	r := in.rule
	found := map[string]bool{}
	in.has(func(g objectGroup, o objectRow) bool {
		for text := range r.objects.matching(in.contents, g, o, g.Hidden) {
			found[text] = true
		}
		return len(found) == len(r.objects.all)
	})
	for _, pattern := range r.objects.all {
		if !found[pattern.text] {
			p.warn(r.address, "no object in its schemas matches %q yet; it is granted once one appears", pattern.text)
		}
	}
	for _, name := range r.Columns {
		if !in.has(func(g objectGroup, o objectRow) bool {
			return slices.ContainsFunc(in.columnsOf(g, o), func(c columnRow) bool { return c.Name == name }) && r.cover(in.contents, g, o) == covered
		}) {
			p.warn(r.address, "none of its tables has a column %q yet; it is granted once one appears", name)
		}
	}
}

// checkExceptions freezes a grant whose exception is misspelt or was renamed, since it would cover the very object that was meant.
func (p *planner) checkExceptions(in scope) {
	r := in.rule
	for _, pattern := range r.except.all {
		found := in.has(func(g objectGroup, o objectRow) bool { return pattern.leavesOut(in.contents, located{&g, o}) })
		switch bare := pattern.bare(); {
		case found:
			p.warnOfOpenParents(in, pattern)
		case isGlob(bare.name()):
		case in.isEmpty(bare.schema):
			p.warn(r.address, "%q in `except` matches nothing yet; once its schemas hold anything, that name must be among it", pattern.text)
		default:
			r.frozen = true
			p.problem(r.address, "%q in `except` matches nothing, so the grant gives nothing new; did you mean %q? If the object no longer exists, remove the name",
				pattern.text, in.nearest(bare))
		}
	}
}

func (p *planner) warnOfOpenParents(in scope, pattern pattern) {
	in.has(func(g objectGroup, o objectRow) bool {
		ancestors := in.ancestors(g, o)
		if g.Class != ClassTables || len(ancestors) == 0 || !pattern.matches(in.contents, g, o, false) {
			return false
		}
		open := slices.IndexFunc(ancestors, func(table located) bool { return in.rule.cover(in.contents, *table.group, table.object) == covered })
		if open >= 0 {
			p.warn(in.rule.address, "the rows of %q in `except` are still reached through its parent %q; name that too", o.Name, ancestors[open].object.Name)
		}
		return open >= 0
	})
}

// isEmpty asks of one schema, if the grant covers it, and otherwise of them all.
func (in scope) isEmpty(schema string) bool {
	one := in.rule.schemas[schema] || slices.Contains(in.rule.Schemas, schema)
	return !slices.ContainsFunc(in.groups, func(g objectGroup) bool { return !g.Hidden && (!one || g.Schema == schema) })
}

// nearest is a name that is spelt much alike. Failing that it is one that the recipients have nothing on, as after a rename.
func (in scope) nearest(to patternVariant) string {
	type candidate struct {
		name           string
		rank, distance int
	}
	var candidates []candidate
	word := strings.ToLower(to.name())
	for _, group := range in.groups {
		granted := slices.ContainsFunc(group.ACL, func(e aclEntry) bool { return slices.Contains(in.rule.To, e.Grantee) })
		for _, object := range group.Objects {
			c := candidate{object.Name, 1, levenshtein.ComputeDistance(word, strings.ToLower(object.Name))}
			switch {
			case c.distance <= len(word)/3:
				c.rank = 0
			case group.Hidden || matchesAny(in.rule.except, in.contents, group, object, false):
				c.rank = 4
			case granted:
				c.rank = 3
			case len(in.ancestors(group, object)) > 0:
				c.rank = 2
			}
			if to.routine != "" && group.Class == ClassRoutines {
				c.name += "(" + object.Arguments + ")"
			}
			if to.schema != "" {
				c.name = group.Schema + "." + c.name
			}
			candidates = append(candidates, c)
		}
	}
	return slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	}).name
}
