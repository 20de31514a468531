package access

import (
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// publications gives those of a database after the change.
func (p projection) publications(d protocol.CatalogDatabase) (next []publication) {
	before, after, all := p.Before.Databases[d.Name].Publications, p.After.Databases[d.Name].Publications, map[string]publication{}
	for _, have := range d.Publications {
		old, was := before[have.Name]
		want, is := after[have.Name]
		if dropped := want.Ensure == states.Absent || was && !is && old.Ensure == states.Present; !dropped || p.Additive {
			all[have.Name] = have
		}
	}
	for name, want := range after {
		if have, exists := all[name]; want.Ensure == states.Present || want.Ensure == states.Unmanaged && exists {
			have.Name = name
			all[name] = publishing(d, have, want, exists && (p.Additive || want.Ensure == states.Unmanaged))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		next = append(next, all[name])
	}
	return next
}

// publishing makes a publication as it is declared or, with onlyAdd, adds to it.
func publishing(d protocol.CatalogDatabase, have publication, want states.Publication, onlyAdd bool) publication {
	next := publication{
		Name: have.Name, Owner: have.Owner, AllTables: want.AllTables, Schemas: want.Schemas, Tables: map[uint32]protocol.CatalogShare{},
		Publish: want.Publish, ViaPartitionRoot: want.ViaPartitionRoot,
	}
	if len(next.Publish) == 0 {
		next.Publish = states.Operations()
	}
	for _, r := range d.Relations {
		if _, named := slices.BinarySearch(want.Tables, states.TableName{Schema: r.Schema, Name: r.Name}.String()); named {
			next.Tables[r.OID] = have.Tables[r.OID]
		}
	}
	if onlyAdd {
		maps.Copy(next.Tables, have.Tables)
		next.AllTables, next.Schemas, next.Publish, next.ViaPartitionRoot = have.AllTables, states.Union(have.Schemas, want.Schemas), have.Publish, have.ViaPartitionRoot
	}
	return next
}
