package states

import (
	"cmp"
	"slices"
)

func (p *planner) planExtensions(s *site, declared map[string]Extension) {
	order := dependenciesFirst(declared, func(name string, want Extension) []string {
		available, _ := p.available(name, want.Version)
		return slices.Concat(available.Requires, s.extensions[name].Requires)
	})
	for _, name := range order {
		want, address := declared[name], Address{TypeExtension, s.Name, name}
		switch have, exists := s.extensions[name]; {
		case want.Ensure == Absent:
		case exists:
			p.alterExtension(address, want, have, s)
		case want.Ensure == Unmanaged:
			p.warn(address, "it is unmanaged and does not exist yet")
		default:
			p.createExtension(address, want, s)
		}
	}
	for _, name := range slices.Backward(order) {
		if have, exists := s.extensions[name]; exists && declared[name].Ensure == Absent {
			p.dropExtension(Object{Address: Address{TypeExtension, s.Name, name}, OID: have.OID}, have, s)
		}
	}
}

// available finds a version's files on the server, or the default version's if version is empty.
func (p *planner) available(name, version string) (packageRow, bool) {
	for _, row := range p.packages {
		if row.Name == name && (row.Version == version || version == "" && row.Default) {
			return row, true
		}
	}
	return packageRow{}, false
}

func (p *planner) needsPackage(address Address, version string) (packageRow, bool) {
	row, found := p.available(address.Name, version)
	if found {
		return row, p.may(address, row.Trusted, "SUPERUSER, because the extension is not trusted")
	}
	if standard, installed := p.available(address.Name, ""); installed {
		p.problem(address, "the server has no version %q of it; its default is %q", version, standard.Version)
	} else {
		p.problem(address, "the server does not have this extension; install its package on every node")
	}
	return row, false
}

// needsSchema tells whether the schema will be there. A declared one that will not has its own problem.
func (p *planner) needsSchema(address Address, s *site, name string) bool {
	if _, exists := s.schemas[name]; exists || name == "pg_catalog" {
		return true
	}
	if want, declared := p.desired.Databases[s.Name].Schemas[name]; !declared || want.Ensure != Present {
		p.problem(address, "schema %q does not exist; declare it, or name another", name)
	}
	return false
}

func (p *planner) createExtension(address Address, want Extension, s *site) {
	row, found := p.needsPackage(address, want.Version)
	if !found || p.isStuck(address) || !p.may(address, s.MayCreate, "CREATE on database %q", s.Name) {
		return
	}
	for _, required := range row.Requires {
		if _, exists := s.extensions[required]; !exists && !p.created[Address{TypeExtension, s.Name, required}] {
			p.problem(address, "it requires extension %q, which will not be there; declare that too", required)
			return
		}
	}
	sql, schema := "CREATE EXTENSION "+quote(address.Name), cmp.Or(want.Schema, row.Schema, "public")
	if schema != row.Schema {
		if row.Schema != "" {
			p.problem(address, "it can only be installed in schema %q", row.Schema)
			return
		}
		if !p.needsSchema(address, s, schema) {
			return
		}
		sql += " SCHEMA " + quote(schema)
	}
	if want.Version != "" {
		sql += " VERSION " + literal(want.Version)
	}
	p.created[address] = true
	step := newStep(address, Adds, "create extension, version "+row.Version+" in schema "+schema, sql).in(s.Name)
	p.addBatch(installing, Solitary, p.withoutDefaults(s, schema, step))
}

func (p *planner) alterExtension(address Address, want Extension, have extensionRow, s *site) {
	alter := func(summary, clause string) {
		if p.mayActAs(address, have.Owner) {
			step := newStep(address, Alters, summary, "ALTER EXTENSION "+quote(have.Name)+clause).in(s.Name)
			p.addBatch(installing, Solitary, p.withoutDefaults(s, have.Schema, step))
		}
	}
	if want.Version != "" && want.Version != have.Version {
		switch row, found := p.needsPackage(address, want.Version); {
		case !found:
		case !slices.Contains(row.UpdatesFrom, have.Version):
			p.problem(address, "it is at version %q, and the server has no update from there to %q", have.Version, want.Version)
		default:
			alter("version "+have.Version+" -> "+want.Version, " UPDATE TO "+literal(want.Version))
		}
	}
	switch {
	case want.Schema == "" || want.Schema == have.Schema:
	case !have.Relocatable:
		p.problem(address, "it is in schema %q, and cannot be moved to %q", have.Schema, want.Schema)
	case p.needsSchema(address, s, want.Schema):
		alter("schema "+have.Schema+" -> "+want.Schema, " SET SCHEMA "+quote(want.Schema))
	}
}

func (p *planner) dropExtension(object Object, have extensionRow, s *site) {
	address := object.Address
	if !p.mayActAs(address, have.Owner) || !p.mayDestroy(object) {
		return
	}
	step := newStep(address, Removes, "drop extension", "DROP EXTENSION "+quote(have.Name)+" RESTRICT", DestroysData).in(address.Database)
	step.Destroys, p.dropped[address] = object, true
	p.takeInside(s, "its extension "+have.Name)
	p.addBatch(droppingExtensions, Solitary, step.statement())
}
