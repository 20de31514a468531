package access

import (
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// objectRight is a right on a relation or, with no schema, on a schema. A future_only grant covers it only if the object was created with it.
type objectRight struct {
	schema    string
	oid       uint32
	class     states.Class
	grantee   string
	privilege states.Privilege
}

// fromDefaults decides as the planner does. Until the ledger has a record, a right counts as coming from default privileges
// if such exist and no other grant explains it.
func fromDefaults(d protocol.CatalogDatabase, h objectRight, explained bool) bool {
	// The database's record also stands for a schema that is newer than the grant.
	for _, record := range slices.Concat(d.Schemas[h.schema].Older, d.Older) {
		if record.Class == h.class && record.Grantee == h.grantee && record.Privilege == h.privilege {
			_, older := slices.BinarySearch(record.OIDs, h.oid)
			return !older
		}
	}
	return !explained && slices.ContainsFunc(d.Defaults, func(row protocol.CatalogDefault) bool {
		return row.Class == h.class && (row.Schema == "" || row.Schema == h.schema) && slices.Contains(row.ACL[h.privilege], h.grantee)
	})
}

// olderKey is equal for the relations of a schema that the ledger's records treat alike.
func olderKey(d protocol.CatalogDatabase, r *relation) (key []bool) {
	for _, record := range d.Schemas[r.Schema].Older {
		_, older := slices.BinarySearch(record.OIDs, r.OID)
		key = append(key, older)
	}
	return key
}

// schemaRecipients lists those to whom a grant's USAGE on a schema goes. A grant for future schemas only leaves what they were created with.
func schemaRecipients(d protocol.CatalogDatabase, name string, g states.Grant, before grants) []string {
	schema := d.Schemas[name]
	switch {
	case !g.CoversSchema(name, schema.Hidden):
		return nil
	case !g.FutureOnly || !g.FutureSchemas:
		return g.To
	}
	var explained []string
	for _, other := range before {
		if !other.FutureOnly && other.Gives(states.ClassSchema, usage) && other.CoversSchema(name, schema.Hidden) {
			explained = append(explained, other.To...)
		}
	}
	return slices.DeleteFunc(slices.Clone(g.To), func(role string) bool {
		return !slices.Contains(schema.Usage, role) || !fromDefaults(d, objectRight{"", schema.OID, states.ClassSchema, role, usage}, slices.Contains(explained, role))
	})
}
