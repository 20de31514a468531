package states

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agnivade/levenshtein"
)

// holds are the resources that a plan leaves as they are.
type holds struct {
	until map[Address]time.Time
	// differ are those of them on which the plan has left something undone.
	differ map[Address]bool
}

// newHolds skips a role that is retired, disabled or dropped, since no hold delays that.
func newHolds(desired Desired, options Options) holds {
	h := holds{until: map[Address]time.Time{}, differ: map[Address]bool{}}
	for _, hold := range options.Orders.ActiveAt(options.Now).Holds {
		if !hold.Address.isRole() {
			h.until[hold.Address] = hold.Until
			continue
		}
		for _, name := range desired.WithLogins([]string{hold.Address.Name}) {
			if role, declared := desired.Roles[name]; declared && (role.Ensure == Present || role.Ensure == Unmanaged) {
				h.until[role.Address(name)] = hold.Until
			}
		}
	}
	return h
}

// holdBack tells whether a change must wait because one of the resources that it touches is held, and notes that.
func (h holds) holdBack(touched ...Address) (held bool) {
	for _, address := range touched {
		if _, isHeld := h.until[address]; isHeld {
			h.differ[address], held = true, true
		}
	}
	return held
}

// isBlocked tells whether a resource has failed or is held. It is then not created, dropped or given an owner.
func (p *planner) isBlocked(address Address) bool {
	return p.Failed[address] || p.holds.holdBack(address)
}

// isMembershipHeld tells whether a hold delays a change of a membership. Leases, expiry and retirement go ahead.
func (p *planner) isMembershipHeld(t *membershipState) bool {
	if t.leased || t.expired || p.isLeaving(t.member) || p.isLeaving(t.group) {
		return false
	}
	return p.holds.holdBack(p.roleAddress(t.member), p.roleAddress(t.group))
}

func (p *planner) isLeaving(role string) bool {
	_, retired := p.retired[role]
	return retired || p.dropped[p.roleAddress(role)]
}

// holdRights changes the desired ACL of one object, so that held resources keep their rights. Expiry and retirement go ahead.
func (p *planner) holdRights(s *databaseState, owner string, list acl, w *desiredACL) {
	if len(p.holds.until) == 0 {
		return
	}
	had := list.rights()
	w.wanted, w.grantable, w.kept = maps.Clone(w.wanted), maps.Clone(w.grantable), maps.Clone(w.kept)
	for r, grant := range w.wanted {
		hasOption, has := had[r]
		_, wantsOption := w.grantable[r]
		if (!has || wantsOption && !hasOption && r.grantee != owner) && p.holds.holdBack(grant, w.object, p.roleAddress(r.grantee)) {
			delete(w.wanted, r)
			delete(w.grantable, r)
			w.kept[r] = false
		}
	}
	for r, hasOption := range had {
		address, goes, _ := p.revocationCause(s, w, r)
		stays, withOption := w.stays(r)
		ending := w.endingRules(r)
		if !goes || stays && (withOption || !hasOption) || r.grantee == owner || p.isLeaving(r.grantee) ||
			slices.ContainsFunc(ending, func(r *rule) bool { return r.expired }) {
			continue
		}
		touched := []Address{address, w.object, p.roleAddress(r.grantee)}
		for _, r := range ending {
			touched = append(touched, r.address)
		}
		if p.holds.holdBack(touched...) {
			p.noteLeft(r.grantee, ending)
			w.kept[r] = hasOption
		}
	}
}

// held lists, sorted, the resources that differ from the pillar and are left so, and warns of each.
func (p *planner) held() []Address {
	addresses := slices.SortedFunc(maps.Keys(p.holds.differ), compareAddresses)
	for _, address := range addresses {
		p.warn(address, "it differs from the pillar, and is held until %s", p.holds.until[address].UTC().Format(time.RFC3339))
	}
	return addresses
}

// Holdable finds the declared resource that an address such as user.crm_app names.
func (d Desired) Holdable(typed string) (Address, error) {
	declared := d.resources()
	addresses := slices.SortedFunc(maps.Keys(declared), compareAddresses)
	if len(addresses) == 0 {
		return Address{}, fmt.Errorf("the release declares nothing, so nothing changes %s", typed)
	}
	distance := func(a Address) int {
		if a.Name == typed {
			return 1
		}
		return levenshtein.ComputeDistance(typed, a.String())
	}
	address := slices.MinFunc(addresses, func(a, b Address) int { return distance(a) - distance(b) })
	switch ensure := declared[address]; {
	case address.String() != typed:
		return Address{}, fmt.Errorf("the release declares no %q; did you mean %q?", typed, address.String())
	case address.isRole() && (ensure == Absent || ensure == Disabled):
		return Address{}, fmt.Errorf("%s is %s in the pillar, and a hold never delays that", typed, ensure)
	}
	return address, nil
}
