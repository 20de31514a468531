package states

import (
	"cmp"
	"slices"
	"strings"
)

// diff gives the statements that bring one object's list in line with the wishes.
func (p *planner) diff(s *site, class Class, owner string, list acl, w wishes) []clause {
	d := aclDiff{wishes: w, owner: owner, list: list, addressOf: p.roleAddress}
	d.blame = func(r right) (Address, bool) {
		if address, lapsed := w.lapsed[r]; lapsed {
			return address, true
		}
		address, exact := w.public, w.public != Address{}
		if r.grantee != Public {
			address, exact = p.roleAddress(r.grantee), p.governs(r.grantee)
		}
		if exact && p.Mode == Additive {
			if _, wanted := w.wanted[r]; !wanted && r.grantee != owner {
				p.warn(address, "additive mode does not revoke the undeclared privileges in database %q", s.Name)
			}
			return address, false
		}
		return address, exact
	}
	// As on most of the system's own objects.
	if len(w.wanted) == 0 && !slices.ContainsFunc(list, func(e aclEntry) bool { _, removable := d.blame(e.right()); return removable }) {
		return nil
	}
	changes := clauses(class, d.run())
	allowed := true
	for _, c := range changes {
		allowed = p.mayActAs(c.address, s.actualOwner(owner)) && (c.grantor == "" || p.mayBecome(c.address, c.grantor)) && allowed
	}
	if !allowed {
		return nil
	}
	return changes
}

// addWhole plans the changes to one object that lies in no schema, or to default privileges.
func (p *planner) addWhole(database string, changes []clause, prefix, object, label string) {
	var statements []Statement
	for _, c := range changes {
		statements = append(statements, c.statement(database, prefix+c.sql(object), label))
	}
	if len(statements) > 0 {
		p.addBatch(granting, Shared, statements...)
	}
}

func (p *planner) planDatabasePrivileges(s *site, rules []*rule) {
	w := unite(keepRules(rules, func(r *rule) bool { return r.names(ClassDatabase) }), ClassDatabase, nil)
	for _, role := range p.stranded(s, w) {
		w.wanted[right{grantee: role, privilege: "CONNECT"}] = databaseAddress(s.Name)
	}
	p.addWhole(LedgerDatabase, p.diff(s, ClassDatabase, s.Owner, s.ACL, w), "", "DATABASE "+quote(s.Name), "database "+s.Name)
}

// stranded lists the protected roles that could lose CONNECT along with PUBLIC or a group.
func (p *planner) stranded(s *site, w wishes) (roles []string) {
	held := s.ACL.rights()
	connect := func(grantee string) (holds, keeps bool) {
		r := right{grantee: grantee, privilege: "CONNECT"}
		_, holds = held[r]
		return holds, holds && p.keeps(r, s.Owner, w)
	}
	publicHolds, publicKeeps := connect(Public)
	for _, name := range p.protected {
		if own, _ := connect(name); own || publicKeeps || !p.roles[name].Login || p.roles[name].Superuser {
			continue
		}
		loses, after := publicHolds, p.reach(name, p.departed)
		for group := range p.reach(name, nil) {
			holds, keeps := connect(group)
			loses = loses || holds && (!keeps || !after[group])
		}
		if loses {
			roles = append(roles, name)
		}
	}
	return roles
}

// keeps tells whether a right that is held now outlasts the plan.
func (p *planner) keeps(r right, owner string, w wishes) bool {
	_, wanted := w.wanted[r]
	_, lapsed := w.lapsed[r]
	exact := p.Mode != Additive && (p.governs(r.grantee) || r.grantee == Public && w.public != Address{})
	return wanted || r.grantee == owner || !lapsed && !exact
}

// planInnerPrivileges takes the schemas last, because a grantor needs USAGE to revoke within one.
func (p *planner) planInnerPrivileges(s *site, rules []*rule) {
	rulesIn := map[string][]*rule{}
	for name, schema := range s.schemas {
		rulesIn[name] = keepRules(rules, func(r *rule) bool { return r.coversSchema(schema) })
	}
	for _, r := range rules {
		if !r.expired {
			p.warnOfMissing(s, r)
		}
	}
	// Defaults come first, so that a table made meanwhile is covered by them or by the next inspection.
	p.planDefaults(s, rulesIn)
	for groups := range runs(s.groups, func(a, b objectGroup) bool { return a.Schema == b.Schema && a.Class == b.Class }) {
		if schema, stays := s.schemas[groups[0].Schema]; stays {
			p.planObjects(s, schema, groups, keepRules(rulesIn[schema.Name], func(r *rule) bool { return r.names(groups[0].Class) }))
		}
	}
	for _, name := range sortedKeys(s.schemas) {
		schema := s.schemas[name]
		w := unite(keepRules(rulesIn[name], func(r *rule) bool { return r.names(ClassSchema) }), ClassSchema, nil)
		p.addWhole(s.Name, p.diff(s, ClassSchema, schema.Owner, schema.ACL, w), "", "SCHEMA "+quote(name), "schema "+s.Name+"."+name)
	}
}

type defaultKey struct {
	schema, creator string
	class           Class
}

func (p *planner) planDefaults(s *site, rulesIn map[string][]*rule) {
	lists, rules := map[defaultKey]acl{}, map[defaultKey][]*rule{}
	var keys []defaultKey
	for _, row := range s.defaults {
		if _, stays := s.schemas[row.Schema]; stays && !p.dropped[p.roleAddress(row.Creator)] {
			key := defaultKey{row.Schema, row.Creator, row.Class}
			lists[key], keys = row.ACL, append(keys, key)
		}
	}
	for name, covering := range rulesIn {
		for _, r := range covering {
			for _, key := range p.defaultKeys(s, s.schemas[name], r) {
				rules[key], keys = append(rules[key], r), append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, func(a, b defaultKey) int {
		return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.creator, b.creator), cmp.Compare(a.class, b.class))
	})
	for _, key := range slices.Compact(keys) {
		w := unite(rules[key], key.class, nil)
		// PUBLIC is exact for the whole schema, whoever creates in it.
		w.public = unite(keepRules(rulesIn[key.schema], func(r *rule) bool {
			return r.schemaWide() && r.names(key.class) && slices.Contains(r.To, Public)
		}), key.class, nil).public
		for r := range w.wanted {
			if r.grantee == key.creator {
				delete(w.wanted, r) // It will own them.
			}
		}
		p.addWhole(s.Name, p.diff(s, key.class, key.creator, lists[key], w),
			"ALTER DEFAULT PRIVILEGES FOR ROLE "+quote(key.creator)+" IN SCHEMA "+quote(key.schema)+" ", strings.ToUpper(string(key.class)),
			"future "+string(key.class)+" of "+key.creator+" in "+s.Name+"."+key.schema)
	}
}

func (p *planner) defaultKeys(s *site, schema schemaRow, r *rule) (keys []defaultKey) {
	if !r.schemaWide() {
		return nil
	}
	creators := r.Creators
	if len(creators) == 0 {
		creators = []string{s.actualOwner(schema.Owner)}
	}
	for _, creator := range creators {
		for _, class := range []Class{ClassTables, ClassSequences, ClassRoutines, ClassTypes} {
			if r.names(class) && p.needsRole(r.address, creator) {
				keys = append(keys, defaultKey{schema.Name, creator, class})
			}
		}
	}
	return keys
}
