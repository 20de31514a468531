package access

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// object lies in no schema: a foreign server or wrapper, a language, a tablespace or a parameter.
type object = protocol.CatalogObject

// rightOn is the reason why a grantee is in an object's ACL.
func rightOn(o object, grantee string) right {
	switch grantee {
	case states.Public:
		return right{kind: protocol.StepPublic, holder: grantee}
	case o.Owner:
		return right{kind: protocol.StepOwner, holder: grantee}
	}
	return right{kind: protocol.StepGrant, holder: grantee}
}

// originOfObjectGrant is nil for PUBLIC's USAGE on a language, unless it is declared: PostgreSQL gives that itself.
func (p *pillar) originOfObjectGrant(database string, o object, grantee string, privilege states.Privilege) *protocol.Origin {
	if p == nil {
		return nil
	}
	var origins []*protocol.Origin
	for _, name := range p.grants[[2]string{database, grantee}] {
		g := p.desired.Grants[name]
		if matching := objectsMatching(g, o); len(matching) > 0 && g.Gives(o.Class, privilege) {
			origin := p.originAt(states.Address{Type: states.TypeGrant, Name: name}, p.oldest(name, partObject, matching),
				grantFact(name, g, partGrantee, grantee), grantFact(name, g, partPrivilege, onClass(o.Class, privilege)), grantFact(name, g, partTerms, grantTerms(g)))
			origin.Expires, origins = g.Expires, append(origins, origin)
		}
	}
	if origins == nil && builtInRight(o, grantee) {
		return nil
	}
	return slices.MinFunc(append(origins, undeclared()), compareGrants)
}

func builtInRight(o object, grantee string) bool {
	return o.Class == states.ClassLanguages && grantee == states.Public
}

// objectsMatching lists those of a grant's objects by which it covers one.
func objectsMatching(g states.Grant, o object) []string {
	return slices.DeleteFunc(slices.Clone(g.Objects), func(glob string) bool { return !states.MatchGlob(glob, o.Name) })
}

// privilegeRows has a row for each grantee and origin. It leaves out what every server has: the rights of superusers, and of PUBLIC on a language.
func (s *server) privilegeRows(database string, objects []object) (rows []protocol.ReviewRow) {
	for _, o := range objects {
		byKey := map[string]protocol.ReviewRow{}
		for _, privilege := range o.Class.Privileges() {
			for _, grantee := range o.ACL[privilege] {
				origin := s.originOfObjectGrant(database, o, grantee, privilege)
				if declared := origin != nil && origin.Status != protocol.Undeclared; !declared && (s.Roles[grantee].Superuser || builtInRight(o, grantee)) {
					continue
				}
				key := fmt.Sprintf("%q %v", grantee, origin)
				row := protocol.ReviewRow{
					Kind: protocol.RowPrivilege, Role: grantee, Database: database, Class: o.Class, Object: o.Name, Rights: append(byKey[key].Rights, string(privilege)),
					Steps: []protocol.Step{{Kind: rightOn(o, grantee).kind, From: grantee, Origin: origin}}, Origin: origin,
				}
				if origin != nil {
					row.Expires = origin.Expires
				}
				byKey[key] = row
			}
		}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			rows = append(rows, byKey[key])
		}
	}
	return rows
}
