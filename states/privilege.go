package states

import (
	"slices"
	"strings"
)

// isExact tells whether the pillar is the whole truth about a role's privileges in a database. A retired role has none anywhere.
func (p *planner) isExact(s *site, role string) bool {
	_, retired := p.retired[role]
	return retired || s.declared && p.governs(role)
}

// blame gives the resource for which a right goes if nothing wants it, and tells whether the mode lets it.
func (p *planner) blame(s *site, w *wishes, r right) (address Address, goes, allowed bool) {
	enders := w.enders(r)
	if i := slices.IndexFunc(enders, func(r *rule) bool { return r.expired }); i >= 0 {
		return enders[i].address, true, true
	}
	switch {
	case r.grantee == Public && w.public != Address{}:
		address = w.public
	case r.grantee != Public && p.isExact(s, r.grantee):
		address = p.roleAddress(r.grantee)
	case len(enders) > 0:
		address = enders[0].address
	default:
		return Address{}, false, false
	}
	return address, true, p.Mode != Additive
}

// diff gives the statements that bring one object's list in line with the wishes.
func (p *planner) diff(s *site, class Class, owner string, list acl, w wishes) []clause {
	for r := range w.kept {
		if p.isLeaving(r.grantee) {
			delete(w.kept, r)
		}
	}
	p.holdRights(s, owner, list, &w)
	// As on most of the system's own objects.
	if surplus := p.noteSurplus(s, owner, list, &w); !surplus && len(w.wanted) == 0 {
		return nil
	}
	d := aclDiff{wishes: w, owner: owner, list: list, addressOf: p.roleAddress}
	d.blame = func(r right) (Address, bool) {
		address, _, allowed := p.blame(s, &w, r)
		return address, allowed
	}
	changes := clauses(class, d.run())
	allowed := true
	for _, c := range changes {
		allowed = p.mayActAs(c.address, s.actualOwner(owner)) && (c.grantor == "" || p.mayBecome(c.address, c.grantor)) && allowed
	}
	if !allowed {
		return nil
	}
	for _, c := range changes {
		p.noteRevocation(s, class, c)
	}
	return changes
}

// noteSurplus tells whether the list has an entry that is to go, and notes for which lines.
func (p *planner) noteSurplus(s *site, owner string, list acl, w *wishes) (surplus bool) {
	for _, e := range list {
		if e.Grantee == owner {
			continue
		}
		address, goes, allowed := p.blame(s, w, e.right())
		if stays, withOption := w.stays(e.right()); !goes || stays && (withOption || !e.Grantable) {
			continue
		}
		if surplus = surplus || allowed; !allowed {
			p.warn(address, "additive mode does not revoke the undeclared privileges in database %q", s.Name)
		}
		p.noteLeft(e.Grantee, w.enders(e.right()))
	}
	return surplus
}

// noteLeft is for rules that have ended, and of which a role still has something.
func (p *planner) noteLeft(grantee string, enders []*rule) {
	for _, r := range enders {
		r.unfinished = true
		if r.past != nil && !r.stands && !r.past.Ending {
			p.losers[grantee] = true
		}
	}
}

// addWhole plans the changes to one object that lies in no schema, or to default privileges.
func (p *planner) addWhole(when phase, database string, changes []clause, prefix, object, label string) {
	var statements []Statement
	for _, c := range changes {
		statements = append(statements, c.statement(database, prefix+c.sql(object), label))
	}
	if len(statements) > 0 {
		p.queue(when, Shared, statements...)
	}
}

// planDatabasePrivileges closes a new database to PUBLIC, straight after its creation or at the next chance.
func (p *planner) planDatabasePrivileges(s *site, rules []*rule) {
	address, connect := databaseAddress(s.Name), right{grantee: Public, privilege: "CONNECT"}
	w, before := unite(keepRules(rules, func(r *rule) bool { return r.names(ClassDatabase) && !r.stands }), ClassDatabase), s.ACL
	w.object = address
	if s.next.New {
		before = slices.DeleteFunc(slices.Clone(before), func(e aclEntry) bool { return e.right() == connect })
	}
	s.public.settle(&w, ClassDatabase, 0, []Privilege{"CONNECT", "TEMPORARY"}, before)
	closing := &rule{line: &line{address: address, expired: true}}
	if s.next.New {
		w.ended[connect] = append(w.ended[connect], closing)
	}
	for _, role := range p.stranded(s, &w) {
		w.wanted[right{grantee: role, privilege: "CONNECT"}] = address
	}
	changes, when := p.diff(s, ClassDatabase, s.Owner, s.ACL, w), granting
	if s.next.New = closing.unfinished || p.created[address]; p.created[address] {
		when = creatingDatabases
		for i, c := range changes {
			changes[i].neutral = c.neutral || c.revokes() // Nobody has anything to lose yet.
		}
	}
	p.addWhole(when, LedgerDatabase, changes, "", "DATABASE "+quote(s.Name), "database "+s.Name)
	if batches := p.stages[stage{phase: when}]; when == creatingDatabases && len(changes) > 0 {
		batches[len(batches)-1].Kind, batches[len(batches)-1].Follows = Solitary, address
	}
}

// stranded lists the protected roles that could lose CONNECT along with PUBLIC or a group.
func (p *planner) stranded(s *site, w *wishes) (roles []string) {
	held := s.ACL.rights()
	connect := func(grantee string) (holds, keeps bool) {
		r := right{grantee: grantee, privilege: "CONNECT"}
		_, holds = held[r]
		stays, _ := w.stays(r)
		_, _, taken := p.blame(s, w, r)
		return holds, holds && (stays || grantee == s.Owner || !taken)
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

// planInnerPrivileges takes the schemas last, because a grantor needs USAGE to revoke within one.
func (p *planner) planInnerPrivileges(s *site, rules []*rule, rulesIn map[string][]*rule) {
	// Defaults come first, so that a table made meanwhile is covered by them or by the next inspection.
	p.planDefaults(s, rules)
	for groups := range runs(s.groups, func(a, b objectGroup) bool { return a.Schema == b.Schema && a.Class == b.Class }) {
		if schema, stays := s.schemas[groups[0].Schema]; stays {
			p.planObjects(s, schema, groups, keepRules(rulesIn[schema.Name], func(r *rule) bool { return r.names(groups[0].Class) }))
		}
	}
	for _, name := range sortedKeys(s.schemas) {
		schema := s.schemas[name]
		w := unite(keepRules(rulesIn[name], func(r *rule) bool { return r.names(ClassSchema) && r.schemas[name] }), ClassSchema)
		w.object = Address{TypeSchema, s.Name, name}
		if schema.Hidden {
			w.addExtensions(nil, objectGroup{Class: ClassSchema}, nil, s.scripted[schema.OID], nil)
		}
		s.public.settle(&w, ClassSchema, schema.OID, p.builtInOnSchema(schema), schema.ACL)
		p.addWhole(granting, s.Name, p.diff(s, ClassSchema, schema.Owner, schema.ACL, w), "", "SCHEMA "+quote(name), "schema "+s.Name+"."+name)
	}
	p.planOtherRights(s)
}

// planOtherRights takes from retired roles what no grant can give.
func (p *planner) planOtherRights(s *site) {
	outside := &site{databaseRow: s.databaseRow}
	for _, row := range s.others {
		p.addWhole(granting, s.Name, p.diff(outside, "", p.heir(row.Owner), row.ACL, newWishes()), "", row.Object, strings.ToLower(row.Object)+" in "+s.Name)
	}
	for _, row := range s.defaults {
		if objects := strings.TrimSuffix(string(row.Class), "s") + "s"; row.Schema == "" && !p.dropped[p.roleAddress(row.Creator)] {
			p.addWhole(granting, s.Name, p.diff(outside, row.Class, row.Creator, row.ACL, newWishes()),
				defaultKey{creator: row.Creator}.prefix(), strings.ToUpper(objects), "future "+objects+" of "+row.Creator+" in "+s.Name)
		}
	}
}
