package access

import (
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// firstUserOID is the lowest of a table that initdb did not make. Only those can be published.
const firstUserOID = 16384

type publication = protocol.CatalogPublication

func publicationAddress(database, name string) states.Address {
	return states.Address{Type: states.TypePublication, Database: database, Name: name}
}

// publishedTable is a table in a publication.
type publishedTable struct {
	*publication
	protocol.CatalogShare
	// lineage is the table, then the partitioned tables above it, up to the one that the publication covers.
	lineage []*relation
}

func (t publishedTable) top() *relation { return t.lineage[len(t.lineage)-1] }

func byOID(relations []relation) map[uint32]*relation {
	all := make(map[uint32]*relation, len(relations))
	for i := range relations {
		all[relations[i].OID] = &relations[i]
	}
	return all
}

// lineageOf is the table, then each partitioned table above it. A child by inheritance is not published with its parent.
func lineageOf(r *relation, relations map[uint32]*relation) []*relation {
	lineage := []*relation{r}
	for len(r.Parents) == 1 {
		if r = relations[r.Parents[0]]; r == nil || r.Kind != partitioned || slices.Contains(lineage, r) {
			break
		}
		lineage = append(lineage, r)
	}
	return lineage
}

// publishes finds a table in a publication. The nearest table that it covers decides, or the highest with publish_via_partition_root.
func publishes(p *publication, r *relation, relations map[uint32]*relation) (table publishedTable, found bool) {
	if r.Kind != ordinary && r.Kind != partitioned || r.Unlogged || r.OID < firstUserOID {
		return table, false
	}
	lineage := lineageOf(r, relations)
	for i, above := range lineage {
		share, named := p.Tables[above.OID]
		if p.AllTables || slices.Contains(p.Schemas, above.Schema) {
			share, named = protocol.CatalogShare{}, true
		}
		if named && (!found || p.ViaPartitionRoot) {
			table, found = publishedTable{p, share, lineage[:i+1]}, true
		}
	}
	return table, found
}

// carriesRows is false for a publication that tells only of TRUNCATE.
func carriesRows(p *publication) bool {
	return slices.ContainsFunc(p.Publish, func(operation states.Operation) bool { return operation != "truncate" })
}

// decodingBlockers says why no publication of the server can be read now.
func (s *server) decodingBlockers() []string {
	if s.WALLevel == "logical" {
		return nil
	}
	return []string{"wal_level is " + s.WALLevel + ", not logical"}
}

// replicators lists the roles as which a login can read a slot, its own first. REPLICATION is not inherited, but SET ROLE gives it.
func (s *databaseState) replicators(login string) []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.assumable.of(login))), func(role string) bool { return role == login })
	return slices.DeleteFunc(append([]string{login}, others...), func(role string) bool { return !s.roles[role].Replication && !s.roles[role].Superuser })
}

// stepsToSlot is one way in which a login comes to read a slot as one of its replicators.
func (s *databaseState) stepsToSlot(login, actor string) (steps []protocol.Step) {
	for chain := range s.assumable.chains(login, actor) {
		steps = s.steps(login, chain, nil)
		break
	}
	if s.roles[actor].Superuser {
		return append(steps, protocol.Step{Kind: protocol.StepSuperuser, From: actor, Origin: s.originOfSuperuser(actor)})
	}
	return append(steps, protocol.Step{Kind: protocol.StepReplication, From: actor, Origin: s.originOfReplication(actor)})
}

// originOfPublished is the oldest line of the publication that covers the table.
func (s *databaseState) originOfPublished(t publishedTable) *protocol.Origin {
	if s.pillar == nil {
		return nil
	}
	declared, origins := s.desired.Databases[s.database.Name].Publications[t.Name], []*protocol.Origin{undeclared()}
	credit := func(covers bool, part, value string) {
		if covers && declared.Ensure != states.Absent {
			origins = append(origins, s.originAt(publicationAddress(s.database.Name, t.Name), publicationFact(s.database.Name, t.Name, part, value)))
		}
	}
	credit(declared.AllTables, partAllTables, "")
	for _, r := range t.lineage {
		name := states.TableName{Schema: r.Schema, Name: r.Name}.String()
		_, named := slices.BinarySearch(declared.Tables, name)
		credit(named, partObject, name)
		credit(slices.Contains(declared.Schemas, r.Schema), partSchema, r.Schema)
	}
	return slices.MinFunc(origins, compareOrigins)
}

func (s *databaseState) originOfEmptyPublication(name string) *protocol.Origin {
	if s.pillar == nil {
		return nil
	}
	if declared, is := s.desired.Databases[s.database.Name].Publications[name]; !is || declared.Ensure == states.Absent {
		return undeclared()
	}
	return s.originAt(publicationAddress(s.database.Name, name), publicationFact(s.database.Name, name, "", ""))
}
