package states

import "slices"

func grantAddress(name string) Address { return Address{Type: TypeGrant, Name: name} }

// rule is a grant made ready for one server.
type rule struct {
	Grant
	address Address
	// privileges has the preset and ALL spelled out.
	privileges      map[Class][]Privilege
	objects, except []pattern
	expired         bool
}

func (a Access) privileges() map[Class][]Privilege {
	if a == "" {
		return map[Class][]Privilege{}
	}
	preset := map[Class][]Privilege{ClassDatabase: {"CONNECT"}, ClassSchema: {"USAGE"}, ClassTables: {"SELECT"}, ClassSequences: {"SELECT"}}
	if a == Write {
		preset[ClassTables] = append(preset[ClassTables], "INSERT", "UPDATE", "DELETE")
		preset[ClassSequences] = append(preset[ClassSequences], "USAGE")
	}
	return preset
}

// supported is what ALL means on this server.
func (s *Snapshot) supported(class Class) []Privilege {
	return slices.DeleteFunc(class.Privileges(), func(p Privilege) bool { return p == "MAINTAIN" && s.server.Version < pg17 })
}

// rules gives a database's grants, sorted by name.
func (p *planner) rules(database string) []*rule {
	var rules []*rule
	for _, name := range sortedKeys(p.desired.Grants) {
		grant := p.desired.Grants[name]
		if grant.Database != database {
			continue
		}
		r := &rule{Grant: grant, address: grantAddress(name), expired: p.expired(grant.Expires)}
		r.To = slices.DeleteFunc(slices.Clone(grant.To), func(role string) bool { return role != Public && !p.needsRole(r.address, role) })
		for _, text := range grant.Objects {
			r.objects = append(r.objects, parsePattern(text))
		}
		for _, text := range grant.Except {
			r.except = append(r.except, parsePattern(text))
		}
		p.spellOut(r)
		rules = append(rules, r)
	}
	return rules
}

func (p *planner) spellOut(r *rule) {
	r.privileges = r.Access.privileges()
	for class, named := range r.Privileges {
		if slices.Contains(named, "MAINTAIN") && p.server.Version < pg17 {
			p.problem(r.address, "the privilege MAINTAIN needs PostgreSQL 17")
		}
		r.privileges[class] = slices.DeleteFunc(p.supported(class), func(privilege Privilege) bool {
			return !slices.Contains(named, All) && !slices.Contains(named, privilege) && !slices.Contains(r.privileges[class], privilege)
		})
	}
	if _, named := r.privileges[ClassTables]; named && len(r.Columns) > 0 {
		r.privileges[ClassTables] = slices.DeleteFunc(r.privileges[ClassTables], func(privilege Privilege) bool {
			perColumn := slices.Contains([]Privilege{"SELECT", "INSERT", "UPDATE", "REFERENCES"}, privilege)
			if !perColumn && !slices.Contains(r.Privileges[ClassTables], All) {
				p.warn(r.address, "%s cannot be narrowed to columns, and is not granted", privilege)
			}
			return !perColumn
		})
	}
}

func (r *rule) names(class Class) bool {
	_, named := r.privileges[class]
	return named
}

// schemaWide tells whether the rule also covers future objects.
func (r *rule) schemaWide() bool { return len(r.Objects)+len(r.Except)+len(r.Columns) == 0 }

func (r *rule) coversSchema(schema schemaRow) bool {
	return slices.ContainsFunc(r.Schemas, schema.matches)
}

func (s schemaRow) matches(glob string) bool {
	return matchName(glob, s.Name, s.Hidden || systemSchema(s.Name))
}

func (r *rule) coversObject(c *contents, group objectGroup, object objectRow) bool {
	if len(r.objects) == 0 && group.Hidden ||
		len(r.objects) > 0 && !slices.ContainsFunc(r.objects, func(p pattern) bool { return p.matches(c, group, object, group.Hidden) }) {
		return false
	}
	return !slices.ContainsFunc(r.except, func(p pattern) bool { return p.matches(c, group, object, false) })
}

func keepRules(rules []*rule, keep func(*rule) bool) []*rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return !keep(r) })
}

// warnOfMissing reports the names in a grant that match nothing yet.
func (p *planner) warnOfMissing(s *site, r *rule) {
	for _, glob := range r.Schemas {
		found := false
		for _, schema := range s.schemas {
			found = found || schema.matches(glob)
		}
		if !found {
			p.warn(r.address, "no schema in database %q matches %q yet; it is granted once one appears", s.Name, glob)
		}
	}
	if len(r.objects)+len(r.Columns) == 0 {
		return
	}
	groups := slices.DeleteFunc(slices.Clone(s.groups), func(g objectGroup) bool { return !r.names(g.Class) || !r.coversSchema(s.schemas[g.Schema]) })
	found := func(matches func(objectGroup, objectRow) bool) bool {
		return slices.ContainsFunc(groups, func(g objectGroup) bool {
			return slices.ContainsFunc(g.Objects, func(o objectRow) bool { return matches(g, o) })
		})
	}
	for _, pattern := range r.objects {
		if !found(func(g objectGroup, o objectRow) bool { return pattern.matches(s.contents, g, o, g.Hidden) }) {
			p.warn(r.address, "no object in its schemas matches %q yet; it is granted once one appears", pattern.text)
		}
	}
	for _, name := range r.Columns {
		if !found(func(g objectGroup, o objectRow) bool {
			return slices.ContainsFunc(s.columnsOf(g, o), func(c columnRow) bool { return c.Name == name }) && r.coversObject(s.contents, g, o)
		}) {
			p.warn(r.address, "none of its tables has a column %q yet; it is granted once one appears", name)
		}
	}
}

func (c *contents) columnsOf(group objectGroup, object objectRow) []columnRow {
	if group.Class != ClassTables {
		return nil
	}
	return c.columns[relation{group.Schema, object.Name}]
}

// right is one privilege of one role on an object, or on one of its columns.
type right struct {
	grantee, column string
	privilege       Privilege
}

// wishes is what all grants together say of one object.
type wishes struct {
	// wanted maps a right to the grant that gives it, and optional to the one that gives its grant option.
	wanted, optional map[right]Address
	// lapsed holds the rights of grants that have expired.
	lapsed map[right]Address
	// public is the grant that makes PUBLIC's rights exact, if one does.
	public Address
}

func unite(rules []*rule, class Class, columns []columnRow) wishes {
	w := wishes{wanted: map[right]Address{}, optional: map[right]Address{}, lapsed: map[right]Address{}}
	// Backward, so that the first grant by name is the one on record.
	for _, r := range slices.Backward(rules) {
		if slices.Contains(r.To, Public) {
			w.public = r.address
		}
		for _, given := range r.rights(class, columns) {
			if r.expired {
				w.lapsed[given] = r.address
				continue
			}
			if w.wanted[given] = r.address; r.GrantOption {
				w.optional[given] = r.address
			}
		}
	}
	return w
}

func (r *rule) rights(class Class, columns []columnRow) (rights []right) {
	names := []string{""}
	if class == ClassTables && len(r.Columns) > 0 {
		names = nil
		for _, column := range columns {
			if slices.Contains(r.Columns, column.Name) {
				names = append(names, column.Name)
			}
		}
	}
	for _, grantee := range r.To {
		for _, column := range names {
			for _, privilege := range r.privileges[class] {
				rights = append(rights, right{grantee, column, privilege})
			}
		}
	}
	return rights
}
