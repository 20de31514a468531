package access

import (
	"fmt"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// publishedEntry is the table of a query, or a part of it, in a publication.
type publishedEntry struct {
	publishedTable
	entry *entryRelation
}

// publishedEntries leaves out the parts of a table that the same publication has whole.
func (q *query) publishedEntries() (entries []publishedEntry) {
	if q.privilege != selects {
		return nil
	}
	for i := range q.database.Publications {
		covered := map[*entryRelation]bool{}
		for _, d := range q.entryRelations {
			if d.next != nil && d.link != protocol.StepChild {
				continue
			}
			table, found := publishes(&q.database.Publications[i], d.relation, q.relations)
			if found && !covered[d.next] {
				entries = append(entries, publishedEntry{table, d})
			}
			covered[d] = covered[d.next] || found && (d.Kind == partitioned || table.Columns == nil && !table.Filtered)
		}
	}
	return entries
}

// publicationPaths lists how a login reads the table's changes from a slot. That needs no SELECT and no USAGE.
func (q *query) publicationPaths(login string, entries []publishedEntry) (paths []protocol.Path) {
	if len(entries) == 0 {
		return nil
	}
	for _, actor := range q.replicators(login) {
		for _, e := range entries {
			paths = append(paths, q.publicationPath(login, actor, e))
		}
		if len(paths) > maxPaths {
			break
		}
	}
	return truncate(paths)
}

func (q *query) publicationPath(login, actor string, e publishedEntry) protocol.Path {
	steps := append(q.stepsToSlot(login, actor), protocol.Step{
		Kind: protocol.StepPublication, From: e.Name, To: nameOf(e.top()), Columns: e.Columns, Origin: q.originOfPublished(e.publishedTable),
	})
	for i := len(e.lineage) - 1; i > 0; i-- {
		steps = append(steps, protocol.Step{Kind: protocol.StepParent, From: nameOf(e.lineage[i]), To: nameOf(e.lineage[i-1])})
	}
	path := protocol.Path{Role: login, Steps: append(steps, e.entry.route()...), Origin: originOfSteps(steps), Blocked: append(q.loginBlockers(login), q.decodingBlockers()...)}
	if carriesRows(e.publication) {
		path.Caveats = []string{"it shows rows as they change (" + strings.ReplaceAll(strings.Trim(fmt.Sprint(e.Publish), "[]"), " ", ", ") + "), and row security does not apply"}
	} else {
		path.Blocked = append(path.Blocked, "publication "+displayName(e.Name)+" publishes no rows")
	}
	if e.Filtered {
		path.Caveats = append(path.Caveats, "a row filter of the publication limits the rows")
	}
	path.Caveats = append(path.Caveats, q.loginCaveats(login)...)
	return path
}
