package states

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

type defaultKey struct {
	schema, creator string
	class           Class
}

func (k defaultKey) prefix() string {
	sql := "ALTER DEFAULT PRIVILEGES FOR ROLE " + quoteRole(k.creator) + " "
	if k.schema != "" {
		sql += "IN SCHEMA " + quote(k.schema) + " "
	}
	return sql
}

// defaultPrivileges holds the default privileges of one database, as they are and as its rules want them.
type defaultPrivileges struct {
	lists   map[defaultKey]acl
	desired map[defaultKey]*desiredACL
	// creators has, by schema, those that have default privileges in it.
	creators map[string][]string
	// secured is lineage.securedSchemas.
	secured map[string]string
}

func (f *defaultPrivileges) at(key defaultKey) *desiredACL {
	if f.desired[key] == nil {
		f.desired[key] = new(newDesiredACL())
	}
	return f.desired[key]
}

func (p *planner) planDefaults(s *databaseState, rules []*rule) {
	f := &defaultPrivileges{lists: map[defaultKey]acl{}, desired: map[defaultKey]*desiredACL{}, creators: map[string][]string{}, secured: s.securedSchemas(s.groups)}
	for _, row := range s.defaults {
		if _, stays := s.schemas[row.Schema]; stays && !p.dropped[p.roleAddress(row.Creator)] {
			key := defaultKey{row.Schema, row.Creator, row.Class}
			f.lists[key], f.creators[row.Schema] = row.ACL, append(f.creators[row.Schema], row.Creator)
			f.at(key)
		}
	}
	for _, r := range rules {
		for name := range r.schemas {
			p.addDesiredDefaults(s, f, s.schemas[name], r)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(f.desired), func(a, b defaultKey) int {
		return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.creator, b.creator), cmp.Compare(a.class, b.class))
	}) {
		w := *f.desired[key]
		maps.DeleteFunc(w.wanted, func(r right, _ Address) bool { return r.grantee == key.creator }) // The creator will own these objects.
		changes, when := p.diff(s, key.class, key.creator, f.lists[key], w), endingDefaults
		if slices.ContainsFunc(changes, func(c clause) bool { return !c.revokes() }) {
			when = granting
		}
		p.addACLChanges(when, s.Name, changes, key.prefix(), strings.ToUpper(string(key.class)),
			"future "+string(key.class)+" of "+key.creator+" in "+s.Name+"."+key.schema)
	}
}

func (p *planner) addDesiredDefaults(s *databaseState, f *defaultPrivileges, schema schemaRow, r *rule) {
	classes := slices.DeleteFunc(ObjectClasses(), func(class Class) bool { return !r.names(class) })
	var creators []string
	if r.schemaWide() && len(classes) > 0 {
		creators = p.creators(s, f, schema, r)
	}
	if r.reach != nil && schema.OID != 0 {
		r.reach.Schemas[schema.OID] = creators
	}
	if !r.schemaWide() {
		return
	}
	for _, class := range classes {
		how := covered
		if table := f.secured[schema.Name]; class == ClassTables && table != "" && !r.bypassesRLS && len(r.To) > 0 && len(r.privileges[class]) > 0 {
			if how = unsecured; !r.ended() {
				p.warn(r.address, "a new table in schema %q could be a part of %q without its row security, so new tables there are granted at the next check", schema.Name, table)
			}
		}
		for _, creator := range creators {
			f.at(defaultKey{schema.Name, creator, class}).add(r, class, nil, how)
		}
		// PUBLIC is exact for the whole schema, whoever creates in it.
		if _, listed := r.Privileges[class]; listed && !r.ended() && slices.Contains(r.To, Public) {
			for _, creator := range f.creators[schema.Name] {
				w := f.at(defaultKey{schema.Name, creator, class})
				w.public = cmp.Or(w.public, r.address)
			}
		}
	}
}

// creators are the roles whose future objects in a schema a rule covers. A member of the owner owns what it creates.
func (p *planner) creators(s *databaseState, f *defaultPrivileges, schema schemaRow, r *rule) []string {
	reached, known := r.reached().Schemas[schema.OID]
	switch {
	case known, r.stillDeclared:
		return reached
	case r.past != nil && len(r.Creators) == 0:
		return Union(f.creators[schema.Name])
	case r.past != nil:
		return r.Creators
	case len(r.Creators) > 0:
		return slices.DeleteFunc(slices.Clone(r.Creators), func(role string) bool { return !p.needsRole(r.address, role) })
	}
	owner := s.actualOwner(schema.Owner)
	if _, exists := p.roles[owner]; !exists && !p.created[p.roleAddress(owner)] {
		return nil
	}
	creators := []string{owner}
	for _, member := range p.declaredMembers(owner) {
		if p.admin().Superuser || p.roles[member].Inherited {
			creators = append(creators, member)
		} else {
			p.warn(r.address, "the administrator %q lacks the privileges of role %q, so the objects that this role creates are granted at the next check", p.server.Admin, member)
		}
	}
	return creators
}

// declaredMembers lists, sorted, the roles that the pillar puts in a group, directly or not. A user's logins act as the user.
func (p *planner) declaredMembers(group string) []string {
	members := reachable(p.membersOf, nil, group)
	maps.DeleteFunc(members, func(name string, _ bool) bool { return name == group || p.desired.Roles[name].LoginOf != "" })
	return sortedKeys(members)
}

// reachable returns the start names and all that their links lead to. It ignores the links for which skip, if set, is true.
func reachable(links map[string][]string, skip func(from, to string) bool, start ...string) map[string]bool {
	reached := map[string]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if from := queue[0]; !reached[from] {
			reached[from] = true
			queue = append(queue, slices.DeleteFunc(slices.Clone(links[from]), func(to string) bool { return skip != nil && skip(from, to) })...)
		}
	}
	return reached
}

// defaultsOf gives the default privileges that apply to a group's objects.
func (c *contents) defaultsOf(group objectGroup) (rows []defaultRow) {
	for _, row := range c.defaults {
		if row.Class == group.Class && row.Creator == group.Owner && (row.Schema == "" || row.Schema == group.Schema) {
			rows = append(rows, row)
		}
	}
	return rows
}

// givenByDefault are the rights that an object may have been created with. OIDs are handed out in order.
func givenByDefault(rows []defaultRow, object objectRow) map[right]bool {
	var list acl
	for _, row := range rows {
		if row.OID < object.OID {
			list = append(list, row.ACL...)
		}
	}
	return list.rights()
}

// withoutDefaults runs an extension's script while the declared roles have no default privileges on
// routines. The script closes its guarded ones to PUBLIC only. No other session sees the gap.
func (p *planner) withoutDefaults(s *databaseState, schema string, step Step) Statement {
	var before, after []string
	for _, row := range s.defaults {
		runs := row.Creator == p.server.Admin || row.Creator == p.server.Bootstrap && p.admin().Superuser
		if !runs || row.Class != ClassRoutines || row.Schema != "" && row.Schema != schema {
			continue
		}
		for _, e := range row.ACL {
			if _, declared := p.desired.Roles[e.Grantee]; declared && e.Grantee != row.Creator {
				c, prefix := clause{aclAction{verb: revokeRight}, "EXECUTE", "", []string{e.Grantee}}, defaultKey{row.Schema, row.Creator, row.Class}.prefix()
				before = append(before, prefix+c.sql("ROUTINES"))
				if c.verb = grantRight; e.Grantable {
					c.verb = grantWithOption
				}
				after = append(after, prefix+c.sql("ROUTINES"))
			}
		}
	}
	commands := slices.Concat(before, []string{step.SQL}, after)
	step.SQL = strings.Join(commands, "; ")
	return step.statement(commands...)
}
