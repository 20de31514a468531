package release

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

func isRole(address states.Address) bool {
	return address.Type == states.TypeUser || address.Type == states.TypeGroup
}

// renamedFrom is a resource's old name, or "". It is safe on nil.
func (c *Candidate) renamedFrom(address states.Address) string {
	switch {
	case c == nil:
		return ""
	case isRole(address):
		return c.Desired.Roles[address.Name].RenamedFrom
	case address.Type == states.TypeDatabase:
		return c.Desired.Databases[address.Name].RenamedFrom
	case address.Type == states.TypeSchema:
		return c.Desired.Databases[address.Database].Schemas[address.Name].RenamedFrom
	}
	return ""
}

// previous is the address that a resource's renamed_from names. A role has the type that it has in the current release.
func (in ReviewInput) previous(address states.Address) (_ states.Address, renamed bool) {
	address.Name = in.renamedFrom(address)
	if in.Before != nil && isRole(address) {
		if role, declared := in.Before.Desired.Roles[address.Name]; declared {
			address = role.Address(address.Name)
		}
	}
	return address, address.Name != ""
}

// releasedName is the name that a role has in the current release.
func (in ReviewInput) releasedName(role string) string {
	if in.Before != nil {
		if _, declared := in.Before.Desired.Roles[role]; !declared {
			return cmp.Or(in.Desired.Roles[role].RenamedFrom, role)
		}
	}
	return role
}

// renames are those that a change adds. A renamed_from that the current release has too was approved then.
type renames struct {
	// from maps each new address to its old one, and to is the reverse.
	from, to map[states.Address]states.Address
	// tied has, for each changed resource that is part of a rename, those that it must be released with.
	tied map[states.Address][]states.Address
}

func (d *Diff) findRenames() renames {
	r := renames{map[states.Address]states.Address{}, map[states.Address]states.Address{}, map[states.Address][]states.Address{}}
	changed := make(map[states.Address]bool, len(d.Changed))
	for _, address := range d.Changed {
		changed[address] = true
		_, declared := d.now[address]
		if old, renamed := d.in.previous(address); declared && renamed && old.Name != d.in.Before.renamedFrom(address) {
			r.from[address], r.to[old] = old, address
		}
	}
	if len(r.from) == 0 || d.in.Before == nil {
		return r
	}
	now := linksOf(d.in.Candidate)
	for old, holders := range linksOf(d.in.Before) {
		moved, causes := r.follow(old)
		if causes == nil || now[moved] == nil {
			continue
		}
		for _, address := range slices.Concat(holders, now[moved]) {
			if changed[address] {
				r.tied[address] = append(r.tied[address], causes...)
			}
		}
	}
	return r
}

// link is one thing that a resource declares, by the names in it. It may move to another resource with a rename,
// as when a grant gets a new label too.
type link struct {
	kind                          states.Type
	role, group, database, schema string
	// object is the name of an extension or a publication.
	object string
}

// linksOf gives the resources that declare each link.
func linksOf(c *Candidate) map[link][]states.Address {
	holders := map[link][]states.Address{}
	for _, resource := range c.Resources {
		for _, l := range links(resource.Address, c.Desired) {
			holders[l] = append(holders[l], resource.Address)
		}
	}
	return holders
}

func links(at states.Address, desired states.Desired) (all []link) {
	var schemas []string
	switch at.Type {
	case states.TypeUser, states.TypeGroup:
		for group := range desired.Roles[at.Name].MemberOf {
			all = append(all, link{role: at.Name, group: group})
		}
		for member := range desired.Roles[at.Name].Members {
			all = append(all, link{role: member, group: at.Name})
		}
		return append(all, link{role: at.Name})
	case states.TypeDatabase:
		return []link{{kind: at.Type, database: at.Name}}
	case states.TypeSchema:
		return []link{{kind: at.Type, database: at.Database, schema: at.Name}}
	case states.TypeGrant:
		grant := desired.Grants[at.Name]
		if schemas = grant.Schemas; len(schemas) == 0 {
			schemas = []string{""}
		}
		for _, role := range grant.To {
			for _, schema := range schemas {
				all = append(all, link{kind: at.Type, role: role, database: grant.Database, schema: schema})
			}
		}
		return all
	case states.TypeExtension:
		schemas = []string{desired.Databases[at.Database].Extensions[at.Name].Schema}
	case states.TypePublication:
		schemas = desired.Databases[at.Database].Publications[at.Name].SchemasNamed()
	}
	for _, schema := range states.Union(schemas, []string{""}) {
		all = append(all, link{kind: at.Type, database: at.Database, schema: schema, object: at.Name})
	}
	return all
}

// follow gives a link with the new names, and the renamed resources that it names.
func (r renames) follow(l link) (_ link, causes []states.Address) {
	rename := func(name *string, database string, types ...states.Type) {
		for _, kind := range types {
			if now, renamed := r.to[states.Address{Type: kind, Database: database, Name: *name}]; renamed {
				*name, causes = now.Name, append(causes, now)
				return
			}
		}
	}
	rename(&l.role, "", states.TypeUser, states.TypeGroup)
	rename(&l.group, "", states.TypeUser, states.TypeGroup)
	rename(&l.database, "", states.TypeDatabase)
	rename(&l.schema, l.database, states.TypeSchema)
	return l, causes
}

// CheckRenames is nil unless holding back these resources would release only a part of a rename.
func (d *Diff) CheckRenames(held []states.Address) error {
	if len(d.renames.tied) == 0 {
		return nil
	}
	isHeld := make(map[states.Address]bool, len(held))
	for _, address := range held {
		isHeld[address] = true
	}
	for _, address := range d.Changed {
		for _, renamed := range d.renames.tied[address] {
			if isHeld[address] != isHeld[renamed] {
				return fmt.Errorf("%s can only change together with the rename of %s to %s", address, d.renames.from[renamed], renamed)
			}
		}
	}
	return nil
}
