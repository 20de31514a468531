package access

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// tableProjection has the grants and their coverage before and after the change.
type tableProjection struct {
	projection
	database  protocol.CatalogDatabase
	grants    [2]grants
	coverage  [2]*states.Coverage
	bypassing map[string]bool
	// roles are those after the change.
	roles map[string]protocol.CatalogRole
}

func (t tableProjection) project() (relations []relation, acls []map[states.Privilege][]string) {
	relations, alike, inSchema := slices.Clone(t.database.Relations), map[string]*relation{}, map[string][2]grants{}
	for i := range relations {
		r := &relations[i]
		owner := t.nextOwner(r)
		key := fmt.Sprintf("%q %q %q %d %v %v %s %s", r.Schema, r.Owner, owner, r.ACL, r.Columns, olderKey(t.database, r),
			t.coverage[0].EquivalenceKey(r.OID), t.coverage[1].EquivalenceKey(r.OID))
		if known := alike[key]; known != nil {
			r.Owner, r.ACL, r.Columns = owner, known.ACL, known.Columns
			continue
		}
		if _, known := inSchema[r.Schema]; !known {
			inSchema[r.Schema] = t.reaching(r.Schema)
		}
		columns := map[string]int{}
		for _, column := range t.columns(r, inSchema[r.Schema][1]) {
			columns[column], acls = len(acls), append(acls, t.acl(r, column, inSchema[r.Schema]))
		}
		acls = append(acls, t.acl(r, "", inSchema[r.Schema]))
		r.Owner, r.ACL, r.Columns, alike[key] = owner, len(acls)-1, columns, r
	}
	return relations, acls
}

func ownsObjects(schema states.Schema) bool { return schema.OwnsObjects != nil && *schema.OwnsObjects }

// nextOwner is the schema's owner where owns_objects moves the relation. Code that would gain rights by the move stays with its owner.
func (t tableProjection) nextOwner(r *relation) string {
	if !ownsObjects(t.After.Databases[t.database.Name].Schemas[r.Schema]) || t.Additive || r.Hidden {
		return r.Owner
	}
	actual := renaming{roles: map[string]string{databaseOwner: t.database.Owner}}
	old, owner := actual.role(r.Owner), actual.role(t.database.Schemas[r.Schema].Owner)
	if old == owner || r.Definer && !t.roles[old].Superuser && !t.isMember(old, owner) {
		return r.Owner
	}
	return owner
}

// isMember follows every membership, whatever its options. The roles after the change are not yet known to have no cycle.
func (t tableProjection) isMember(role, group string) bool {
	seen := map[string]bool{role: true}
	for queue := []string{role}; len(queue) > 0; queue = queue[1:] {
		for _, m := range t.roles[queue[0]].MemberOf {
			if !seen[m.Group] {
				seen[m.Group], queue = true, append(queue, m.Group)
			}
		}
	}
	return seen[group]
}

// reaching keeps the grants that cover a schema. One that names objects can also reach their partitions in another.
func (t tableProjection) reaching(schema string) (some [2]grants) {
	for side, all := range t.grants {
		some[side] = grants{}
		for name, g := range all {
			if len(g.Objects) > 0 || g.CoversSchema(schema, t.database.Schemas[schema].Hidden) {
				some[side][name] = g
			}
		}
	}
	return some
}

func (t tableProjection) columns(r *relation, after grants) []string {
	columns := slices.Collect(maps.Keys(r.Columns))
	for _, g := range after {
		columns = append(columns, g.Columns...)
	}
	return states.Union(columns)
}

// acl is that of one column after the change or, with "", of the whole table.
func (t tableProjection) acl(r *relation, column string, grants [2]grants) map[states.Privilege][]string {
	var have map[states.Privilege][]string
	if i, has := r.Columns[column]; has {
		have = t.database.ACLs[i]
	} else if column == "" {
		have = t.database.ACLs[r.ACL]
	}
	acl, owner := map[states.Privilege][]string{}, t.nextOwner(r)
	transfer := renaming{roles: map[string]string{r.Owner: owner}}
	for _, privilege := range states.ClassTables.Privileges() {
		if privilege != "MAINTAIN" || t.catalog.Version >= pg17 {
			g := given{before: t.recipients(0, grants[0], r, column, privilege), after: t.recipients(1, grants[1], r, column, privilege)}
			acl[privilege] = t.holders(t.database.Name, owner, transfer.sortedRoles(have[privilege]), g)
		}
	}
	return acl
}

func (t tableProjection) recipients(side int, some grants, r *relation, column string, privilege states.Privilege) (roles []string) {
	for name, g := range some {
		if !slices.Contains(orAll(g.Columns), column) || side == 0 && g.Ensure == states.Unmanaged || column != "" && !privilege.PerColumn() {
			continue
		}
		for _, role := range g.To {
			if _, gives := t.coverage[side].Gives(name, r.OID, privilege, t.bypassing[role]); gives && (!g.FutureOnly || t.keeps(r, role, privilege)) {
				roles = append(roles, role)
			}
		}
	}
	return roles
}

// keeps tells whether a role still has what the default privileges gave it. future_only gives nothing else on a table that exists.
func (t tableProjection) keeps(r *relation, role string, privilege states.Privilege) bool {
	explained := false
	for name, g := range t.grants[0] {
		if !g.FutureOnly && len(g.Columns) == 0 && slices.Contains(g.To, role) {
			_, gives := t.coverage[0].Gives(name, r.OID, privilege, t.bypassing[role])
			explained = explained || gives
		}
	}
	return slices.Contains(t.database.ACLs[r.ACL][privilege], role) && fromDefaults(t.database, objectRight{r.Schema, r.OID, classOf(r), role, privilege}, explained)
}
