package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// AddOlder adds which objects have nothing from a future_only grant. Only the ledger knows that.
func AddOlder(c *protocol.Catalog, memory states.Memory) {
	roles := map[uint32]string{0: states.Public}
	for name, role := range c.Roles {
		roles[role.OID] = name
	}
	for i, database := range c.Databases {
		past := memory.Databases[database.Name]
		if past.OID != database.OID {
			continue
		}
		bySchema := map[uint32][]protocol.CatalogOlder{}
		for _, key := range slices.Sorted(maps.Keys(past.Older)) {
			var schema, grantee uint32
			older := protocol.CatalogOlder{OIDs: past.Older[key]}
			if _, err := fmt.Sscanf(key, "%d %s %d %s", &schema, &older.Class, &grantee, &older.Privilege); err != nil {
				continue // The planner finds nothing under such a key either.
			}
			if older.Grantee = roles[grantee]; older.Class != states.ClassRoutines && older.Class != states.ClassTypes {
				bySchema[schema] = append(bySchema[schema], older)
			}
		}
		c.Databases[i].Older = bySchema[0]
		for name, schema := range database.Schemas {
			schema.Older = bySchema[schema.OID]
			database.Schemas[name] = schema
		}
	}
}
