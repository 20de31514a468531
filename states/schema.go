package states

import (
	"cmp"
	"maps"
)

func (p *planner) planSchemas(s *site, declared map[string]Schema) {
	s.schemas = maps.Clone(s.contents.schemas)
	for _, name := range sortedKeys(declared) {
		want, address := declared[name], Address{TypeSchema, s.Name, name}
		have, exists := s.schemas[name]
		switch {
		case want.Ensure == Absent:
			if exists {
				p.dropSchema(address, s)
			}
			continue
		case exists:
			owner := p.nextOwner(creatingSchemas, address, s.Name, "SCHEMA "+quote(name), have.Owner, want.Owner)
			have.Owner, have.ACL = owner, have.ACL.transferred(have.Owner, owner)
			s.schemas[name] = have
		case want.Ensure == Unmanaged:
			p.warn(address, "it is unmanaged and does not exist yet")
			continue
		case !p.createSchema(address, want, s):
			continue
		}
		if want.Comment != nil && *want.Comment != have.Comment && p.mayActAs(address, s.actualOwner(s.schemas[name].Owner)) {
			p.planComment(creatingSchemas, address, s.Name, "SCHEMA "+quote(name), have.Comment, want.Comment)
		}
	}
	for name, schema := range s.schemas {
		schema.Owner, schema.ACL = p.heir(schema.Owner), schema.ACL.transferred(schema.Owner, p.heir(schema.Owner))
		s.schemas[name] = schema
	}
}

func (p *planner) createSchema(address Address, want Schema, s *site) bool {
	owner := cmp.Or(want.Owner, p.server.Admin)
	if p.Failed[address] || !p.needsRole(address, owner) ||
		!p.may(address, s.MayCreate, "CREATE on database %q", s.Name) || !p.mayBecome(address, s.actualOwner(owner)) {
		return false
	}
	p.created[address] = true
	p.add(creatingSchemas, newStep(address, Adds, "create schema, owned by "+owner,
		"CREATE SCHEMA "+quote(address.Name)+" AUTHORIZATION "+quote(owner)).in(s.Name))
	s.schemas[address.Name] = schemaRow{Name: address.Name, Owner: owner, MayUse: true, ACL: ownersACL(ClassSchema, owner)}
	return true
}

// dropSchema never cascades, so the server refuses it while the schema holds anything.
func (p *planner) dropSchema(address Address, s *site) {
	have := s.schemas[address.Name]
	object := Object{Address: address, OID: have.OID}
	for _, group := range s.groups {
		if group.Schema == have.Name && !group.Hidden {
			p.problem(address, "it still holds objects, such as %q, and nothing is dropped by cascade", group.Objects[0].Name)
			return
		}
	}
	if !p.mayActAs(address, s.actualOwner(have.Owner)) || !p.mayDestroy(object) {
		return
	}
	step := newStep(address, Removes, "drop schema", "DROP SCHEMA "+quote(have.Name)+" RESTRICT", DestroysData).in(s.Name)
	step.Destroys, p.dropped[address] = object, true
	p.addBatch(droppingSchemas, Solitary, step.statement())
	delete(s.schemas, have.Name)
}
