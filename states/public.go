package states

import (
	"slices"
	"strconv"
	"strings"
)

// publicRights remembers which built-in rights PUBLIC had in one database before a grant named them. They must stay when that grant is
// deleted, or everyone who relies on them would be locked out.
type publicRights struct {
	before, next map[string]bool
	// database is the address of a step whose grant is no longer known.
	database Address
}

// publicKey takes the object as oidKey or creatorKey gives it.
func publicKey(class Class, object string, privilege Privilege) string {
	return string(class) + " " + object + " " + string(privilege)
}

func oidKey(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

// creatorKey stands for a role's future objects. It has the name, since the role may be yet to be created.
func creatorKey(role string) string { return "of " + quote(role) }

// holdsNoOID is true for a key that stays valid after a restore from a dump.
func holdsNoOID(key string) bool { return isDatabaseRight(key) || strings.Contains(key, ` of "`) }

// publicKeys follows renamed creators.
func (to renaming) publicKeys(keys map[string]bool) map[string]bool {
	renamed := renaming{}
	for old, now := range to {
		for _, class := range []Class{ClassRoutines, ClassTypes} {
			renamed[publicKey(class, creatorKey(old), class.Privileges()[0])] = publicKey(class, creatorKey(now), class.Privileges()[0])
		}
	}
	return renameKeys(renamed, keys, func(had bool) bool { return had })
}

func isDatabaseRight(key string) bool { return strings.HasPrefix(key, string(ClassDatabase)+" ") }

// adjust changes the desired ACL of an object on which PostgreSQL or an extension gives PUBLIC the builtIn privileges.
func (p *publicRights) adjust(w *desiredACL, class Class, object string, builtIn []Privilege, list acl) {
	for _, privilege := range builtIn {
		r, key := right{grantee: Public, privilege: privilege}, publicKey(class, object, privilege)
		holds := list.holds(r)
		had, remembered := p.before[key]
		speaking := keepRules(w.onPublic, func(r *rule) bool {
			_, exact := r.Privileges[class]
			return !r.ended() && (exact || slices.Contains(r.privileges[class], privilege))
		})
		switch {
		case len(speaking) > 0:
			if slices.ContainsFunc(speaking, func(r *rule) bool { return r.Ensure == Present }) {
				p.next[key] = had || !remembered && holds
			}
		case !remembered, had && holds:
			delete(w.ended, r)
		case had:
			p.next[key] = true
			if w.wanted[r] = p.database; len(w.onPublic) > 0 {
				w.wanted[r] = w.onPublic[0].address
			}
		case holds && len(w.ended[r]) > 0:
			p.next[key] = false
		}
	}
}

// keepInner is for a database that could not be entered.
func (p *publicRights) keepInner() {
	for key, had := range p.before {
		if !isDatabaseRight(key) {
			p.next[key] = had
		}
	}
}

// builtInOnSchema is what PUBLIC may have on a schema with nobody's GRANT.
func (s *Snapshot) builtInOnSchema(schema schemaRow) []Privilege {
	switch {
	case schema.Name == "public" && s.server.Version < pg15, schema.Hidden:
		return ClassSchema.Privileges()
	case schema.Name == "public", systemSchema(schema.Name):
		return []Privilege{"USAGE"}
	}
	return nil
}

// builtInOn is the same for an object.
func (c *contents) builtInOn(group objectGroup, object objectRow) (privileges []Privilege) {
	if group.Class == ClassRoutines || group.Class == ClassTypes || object.OID < firstUserOID {
		return group.Class.Privileges()
	}
	if group.Hidden {
		for _, e := range c.scripted[object.OID] {
			if e.Grantee == Public && e.column == "" {
				privileges = append(privileges, e.Privilege)
			}
		}
	}
	return privileges
}
