package access

import (
	"fmt"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/wire"
)

// maxPaths is how many open paths of one role are listed, and how many blocked ones.
const maxPaths = 20

// holding is a right that an actor has on a door, and what stands between the two and the table.
type holding struct {
	door *door
	right
	blocked []string
}

// holdings gives what reaches every relation only for the first door where it works. A table
// can have thousands of partitions, so it too keeps just one more of each sort than can be listed.
func (q *question) holdings(actor string) []holding {
	if known, found := q.held[actor]; found {
		return known
	}
	var open, blocked []holding
	works := map[string]bool{}
	for i := 0; i < len(q.doors) && len(open) <= maxPaths; i++ {
		for _, h := range q.holdingsAt(q.doors[i], actor) {
			switch everywhere := h.kind == wire.StepSuperuser || h.kind == wire.StepPredefined; {
			case everywhere && (works[h.holder] || h.blocked != nil && i > 0):
			case h.blocked == nil:
				open, works[h.holder] = append(open, h), works[h.holder] || everywhere
			case len(blocked) <= maxPaths:
				blocked = append(blocked, h)
			}
		}
	}
	q.held[actor] = append(open, blocked...)
	return q.held[actor]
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
