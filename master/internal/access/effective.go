package access

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// A row names up to maxTables, and a schema's every table only if there are fewTables.
const (
	maxTables = 100
	fewTables = 10
)

// share is the tables of one schema on which a holder has the same privileges for the same reason.
type share struct {
	right
	origin     *wire.Origin
	schema     string
	privileges []string
	tables     []string
}

// effective has a row for each login and share. Superusers notes whose one row for the whole cluster has been given.
func (s *site) effective(superusers map[string]bool) (rows []wire.ReviewRow) {
	shares, total := s.shares(), map[string]int{}
	for _, r := range s.database.Relations {
		total[r.Schema]++
	}
	for _, login := range s.subjects() {
		if s.shutOut(login) != nil {
			continue
		}
		listed := map[*share]bool{}
		for _, g := range s.guises(login) {
			if s.roles[g.actor].Superuser && !superusers[login] {
				all := &share{right: right{kind: wire.StepSuperuser, holder: g.actor}, origin: s.ofSuperuser(g.actor), privileges: []string{string(states.All)}}
				rows, superusers[login] = append(rows, s.row(login, g, all, 0)), true
			}
			for _, sh := range s.usable(g.actor, shares) {
				if !listed[sh] {
					rows, listed[sh] = append(rows, s.row(login, g, sh, total[sh.schema])), true
				}
			}
		}
	}
	return rows
}

// usable gives a superuser none, since one row says it all.
func (s *site) usable(actor string, byHolder map[string][]*share) (shares []*share) {
	if s.roles[actor].Superuser {
		return nil
	}
	for _, holder := range append(slices.Sorted(maps.Keys(s.inherited.of(actor))), states.Public) {
		shares = append(shares, byHolder[holder]...)
	}
	return slices.DeleteFunc(shares, func(sh *share) bool { return !s.uses(actor, sh.schema) })
}

func (s *site) row(login string, g guise, sh *share, total int) wire.ReviewRow {
	row := wire.ReviewRow{Kind: wire.RowAccess, Role: login, Rights: sh.privileges, Schema: sh.schema, TableCount: len(sh.tables)}
	if sh.kind != wire.StepSuperuser {
		row.Database = s.database.Name
	}
	if len(sh.tables) < total || total <= fewTables {
		row.Tables = sh.tables[:min(len(sh.tables), maxTables)]
	}
	for row.Steps = range s.memberships(way{login, g, sh.holder}) {
		break
	}
	row.Steps = append(row.Steps, wire.Step{Kind: sh.kind, From: sh.holder, Columns: sh.columns, Origin: sh.origin})
	if row.Origin = ofSteps(row.Steps); row.Origin != nil {
		row.Expires = row.Origin.Expires
	}
	return row
}

// shares are by holder.
func (s *site) shares() map[string][]*share {
	byHolder, byKey, alike := map[string][]*share{}, map[string]*share{}, map[string][]*share{}
	add := func(sh *share) *share {
		key := fmt.Sprintf("%q %q %q %v", sh.schema, sh.right, sh.privileges, sh.origin)
		if byKey[key] == nil {
			byKey[key], byHolder[sh.holder] = sh, append(byHolder[sh.holder], sh)
		}
		return byKey[key]
	}
	for i := range s.database.Relations {
		// Most tables are like the one before, down to which of the pillar's patterns match them.
		r := &s.database.Relations[i]
		key := fmt.Sprintf("%q %q %d %v", r.Schema, r.Owner, r.ACL, r.Columns)
		if s.coverage != nil {
			key += s.coverage.Likeness(r.OID)
		}
		if _, known := alike[key]; !known {
			alike[key] = s.sharesOf(r)
			for j, sh := range alike[key] {
				alike[key][j] = add(sh)
			}
		}
		for _, sh := range alike[key] {
			sh.tables = append(sh.tables, r.Name)
		}
	}
	builtIn := map[string][]string{}
	for _, privilege := range states.ClassTables.Privileges() {
		if role, exists := s.builtIn(privilege); exists && len(s.database.Relations) > 0 {
			builtIn[role] = append(builtIn[role], string(privilege))
		}
	}
	for role, privileges := range builtIn {
		add(&share{right: right{kind: wire.StepPredefined, holder: role}, privileges: privileges})
	}
	return byHolder
}

// sharesOf gathers the privileges that differ in nothing else. It leaves the tables out.
func (s *site) sharesOf(r *relation) (shares []*share) {
	byKey := map[string]*share{}
	for _, privilege := range states.ClassTables.Privileges() {
		for _, held := range s.granted(r, privilege) {
			origin := s.ofRight(r, held, privilege)
			key := fmt.Sprintf("%q %v", held, origin)
			if byKey[key] == nil {
				byKey[key] = &share{right: held, origin: origin, schema: r.Schema}
				shares = append(shares, byKey[key])
			}
			byKey[key].privileges = append(byKey[key].privileges, string(privilege))
		}
	}
	return shares
}
