package states

import "slices"

// descentRow ties a partition, an inheritance child or an owned sequence to its table.
type descentRow struct {
	Child, Parent uint32
	Serial        bool
}

// located is an object with the group that it is in.
type located struct {
	group  *objectGroup
	object objectRow
}

// lineage says which relations are parts of which tables. Each has its own ACL, and is another way to the same data.
type lineage struct {
	// above maps the OID of a table to all that it descends from, and that of a sequence to its table and those.
	above map[uint32][]located
	// below maps the OID of a table to its partitions and children, which share its serial columns.
	below map[uint32][]located
	// serial holds the sequences that an INSERT needs a privilege on.
	serial map[uint32]bool
	// descents are the rows that it was made from.
	descents []descentRow
}

func newLineage(groups []objectGroup, inheritance, sequences []descentRow) lineage {
	l := lineage{above: map[uint32][]located{}, serial: map[uint32]bool{}, descents: slices.Concat(inheritance, sequences)}
	parents, tables := map[uint32][]uint32{}, map[uint32]located{}
	for _, row := range l.descents {
		parents[row.Child], tables[row.Parent] = append(parents[row.Child], row.Parent), located{}
		l.serial[row.Child] = row.Serial
	}
	for i := range groups {
		for _, object := range groups[i].Objects {
			if _, isParent := tables[object.OID]; isParent && groups[i].Class == ClassTables {
				tables[object.OID] = located{&groups[i], object}
			}
		}
	}
	for child := range parents {
		seen := map[uint32]bool{}
		for queue := []uint32{child}; len(queue) > 0; queue = queue[1:] {
			for _, parent := range parents[queue[0]] {
				if table := tables[parent]; table.group != nil && !seen[parent] {
					seen[parent], queue, l.above[child] = true, append(queue, parent), append(l.above[child], table)
				}
			}
		}
	}
	l.findBelow(groups)
	return l
}

func (l *lineage) findBelow(groups []objectGroup) {
	l.below = map[uint32][]located{}
	for i := 0; i < len(groups) && len(l.above) > 0; i++ {
		for _, object := range groups[i].Objects {
			for _, table := range l.ancestors(groups[i], object) {
				if groups[i].Class == ClassTables {
					l.below[table.object.OID] = append(l.below[table.object.OID], located{&groups[i], object})
				}
			}
		}
	}
}

// ancestors has a sequence's own table first.
func (l lineage) ancestors(group objectGroup, object objectRow) []located {
	if len(l.above) == 0 || group.Class != ClassTables && group.Class != ClassSequences {
		return nil
	}
	return l.above[object.OID]
}

// bypassesRowSecurity tells a table without row security whose rows are also those of a table with it.
func (l lineage) bypassesRowSecurity(group objectGroup, object objectRow) bool {
	return group.Class == ClassTables && !group.RowSecurity &&
		slices.ContainsFunc(l.ancestors(group, object), func(table located) bool { return table.group.RowSecurity })
}

// securedSchemas maps each schema in which a new table may be a way around row security to a table that has it.
func (l lineage) securedSchemas(groups []objectGroup) map[string]string {
	secured := map[string]string{}
	for _, group := range groups {
		if group.SecuresParts {
			secured[group.Schema] = group.Objects[0].Name
		}
		if group.Class != ClassTables || len(l.above) == 0 {
			continue
		}
		for _, object := range group.Objects {
			for _, table := range l.ancestors(group, object) {
				if table.group.RowSecurity {
					secured[group.Schema] = table.object.Name
				}
			}
		}
	}
	return secured
}
