package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// maxPaths is how many open paths of one role are listed, and how many blocked ones.
const maxPaths = 20

var errMissing = errors.New("there is no")

// WhoCan lists the paths to a table, also those that are blocked.
func (c Cluster) WhoCan(ctx context.Context, request wire.WhoCanRequest) wire.TableAccess {
	q, err := c.open(ctx, request)
	if err != nil {
		return wire.TableAccess{Cluster: c.Name, Error: err.Error(), Missing: errors.Is(err, errMissing)}
	}
	answer, able := wire.TableAccess{Cluster: q.Name, Table: nameOf(q.doors[0].relation)}, map[string]bool{}
	for _, role := range q.subjects() {
		open, blocked := q.leads(role)
		answer.Paths = append(append(answer.Paths, q.paths(role, open)...), q.paths(role, blocked)...)
		able[role] = open != nil && q.shutOut(role) == nil
	}
	answer.Caveats = q.caveats(able)
	return answer
}

func (c Cluster) open(ctx context.Context, request wire.WhoCanRequest) (*question, error) {
	if all := states.ClassTables.Privileges(); !slices.Contains(all, request.Privilege) {
		return nil, fmt.Errorf("%q is no privilege on a table; choose one of %s", request.Privilege, strings.Trim(fmt.Sprint(all), "[]"))
	}
	schema, _, qualified := strings.Cut(strings.ToLower(strings.ReplaceAll(request.Table, `"`, "")), ".")
	if !qualified || request.Database == "" {
		return nil, fmt.Errorf("name a database, and the table with its schema, as in public.%s", request.Table)
	}
	s, err := c.read(ctx, wire.CatalogRequest{Database: request.Database, System: schema == "pg_catalog" || schema == "information_schema", Writes: writes(request.Privilege)})
	switch {
	case err != nil:
		return nil, err
	case len(s.Databases) == 0:
		return nil, fmt.Errorf("%w database %q", errMissing, request.Database)
	case s.Databases[0].Closed:
		return nil, fmt.Errorf("database %q allows no connections, so nobody reaches its tables and they cannot be looked at", request.Database)
	case s.Databases[0].Error != "":
		return nil, fmt.Errorf("reading database %q: %s", request.Database, s.Databases[0].Error)
	case request.Privilege == "MAINTAIN" && s.Version < pg17:
		return nil, errors.New("the privilege MAINTAIN needs PostgreSQL 17")
	}
	table, err := find(s.Databases[0], request.Table)
	if err != nil {
		return nil, err
	}
	return s.enter(s.Databases[0]).ask(table, request.Privilege), nil
}

// find takes names as they are typed or in double quotes and, failing that, in lower case as SQL would.
func find(database wire.CatalogDatabase, typed string) (*relation, error) {
	for _, same := range []func(typed, name string) bool{
		func(typed, name string) bool { return typed == name || typed == quote(name) },
		func(typed, name string) bool { return strings.ToLower(typed) == name || typed == quote(name) },
	} {
		var found []*relation
		for i, r := range database.Relations {
			for dot, c := range typed {
				if c == '.' && same(typed[:dot], r.Schema) && same(typed[dot+1:], r.Name) {
					found = append(found, &database.Relations[i])
				}
			}
		}
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return nil, fmt.Errorf("%s could be %s or %s; write it as one of these", typed, nameOf(found[0]), nameOf(found[1]))
		}
	}
	err := fmt.Errorf("%w table or view %s in database %q", errMissing, typed, database.Name)
	for _, r := range database.Relations {
		if strings.HasSuffix(strings.ToLower(strings.ReplaceAll(typed, `"`, "")), "."+strings.ToLower(r.Name)) {
			return nil, fmt.Errorf("%w; did you mean %s?", err, nameOf(&r))
		}
	}
	return nil, err
}

// holding is a right that an actor has on a door, and what stands between the two and the table.
type holding struct {
	door *door
	right
	blocked []string
}

// holdings gives what reaches every relation only for the first door where it works.
func (q *question) holdings(actor string) []holding {
	if known, found := q.held[actor]; found {
		return known
	}
	var all []holding
	works := map[string]bool{}
	for _, d := range q.doors {
		for _, h := range q.holdingsAt(d, actor) {
			if h.kind == wire.StepSuperuser || h.kind == wire.StepPredefined {
				if works[h.holder] || h.blocked != nil && d.next != nil {
					continue
				}
				works[h.holder] = h.blocked == nil
			}
			all = append(all, h)
		}
	}
	q.held[actor] = all
	return all
}

func (q *question) holdingsAt(d *door, actor string) (all []holding) {
	if q.roles[actor].Superuser {
		all = append(all, holding{door: d, right: right{kind: wire.StepSuperuser, holder: actor}})
	}
	for _, held := range d.rights {
		if q.has(actor, held.holder) {
			all = append(all, holding{door: d, right: held})
		}
	}
	if q.has(actor, d.Owner) && !slices.Contains(q.database.ACLs[d.ACL][q.privilege], d.Owner) {
		all = append(all, holding{d, right{kind: wire.StepOwner, holder: d.Owner}, []string{fmt.Sprintf("the owner has revoked its own %s", q.privilege)}})
	}
	for i := range all {
		if !q.uses(actor, d.Schema) {
			all[i].blocked = append(all[i].blocked, "no USAGE on schema "+spell(d.Schema))
		}
		if fault := q.fault(d.relation, actor); fault != "" {
			all[i].blocked = append(all[i].blocked, fault)
		}
	}
	return all
}

// lead is a path but for the choice among chains of memberships.
type lead struct {
	guise
	holding
}

// leads keeps one more of each sort than can be listed. What PUBLIC has counts once, whoever acts.
func (q *question) leads(login string) (open, blocked []lead) {
	public := map[*door]bool{}
	for _, g := range q.guises(login) {
		onlySuperuser := g.by != "" && q.roles[g.actor].Superuser
		for _, h := range q.holdings(g.actor) {
			switch isPublic := h.kind == wire.StepPublic; {
			case onlySuperuser && h.kind != wire.StepSuperuser:
			case isPublic && g.by != "" && (h.blocked != nil || public[h.door]):
			case h.blocked == nil && len(open) <= maxPaths:
				open, public[h.door] = append(open, lead{g, h}), public[h.door] || isPublic
			case h.blocked != nil && len(blocked) <= maxPaths:
				blocked = append(blocked, lead{g, h})
			}
		}
	}
	return open, blocked
}

// paths gives each lead one path before any gets a second, so that one dense group does not hide the others.
func (q *question) paths(login string, leads []lead) (paths []wire.Path) {
	truncated, spare := len(leads) > maxPaths, maxPaths-len(leads)
	for _, l := range leads[:min(len(leads), maxPaths)] {
		start := len(paths)
		for steps := range q.memberships(way{login, l.guise, l.holder}) {
			if len(paths) > start {
				if spare--; spare < 0 {
					truncated = true
					break
				}
			}
			paths = append(paths, q.path(login, l, steps))
		}
	}
	for i := range paths {
		paths[i].Truncated = truncated
	}
	return paths
}

func (q *question) path(login string, l lead, steps []wire.Step) wire.Path {
	steps = append(steps, wire.Step{Kind: l.kind, From: l.holder, To: nameOf(l.door.relation), Columns: l.columns, Origin: q.ofRight(l.door.relation, l.right, q.privilege)})
	return wire.Path{
		Role: login, Steps: append(steps, l.door.route()...), Origin: ofSteps(steps),
		Blocked: append(q.shutOut(login), l.blocked...), Caveats: q.pathCaveats(login, l),
	}
}
