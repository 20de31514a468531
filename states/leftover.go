package states

// becameUnmanaged is true for a role that has just become unmanaged. It keeps what keys deleted in the same change gave it.
func (p *planner) becameUnmanaged(name string) bool {
	return p.desired.Roles[name].Ensure == Unmanaged && p.past.Roles[name].Adopted
}

// keepsPassword is true for a role that keeps its password on becoming unmanaged. A clone's passwords are never kept.
func (p *planner) keepsPassword(name string) bool {
	return p.becameUnmanaged(name) && !p.past.Roles[name].Password.Cloned
}

// leftByDeletedKey tells whether a deleted key left something on a role or database. If so, the key stays in memory.
func (p *planner) leftByDeletedKey(address Address, key string) bool {
	keys, _ := p.past.keysOf(address)
	if !keys[key] || address.isRole() && p.becameUnmanaged(address.Name) {
		return false
	}
	if p.leftKeys[address] == nil {
		p.leftKeys[address] = pastKeys{}
	}
	p.leftKeys[address][key] = true
	return true
}

// planLeftovers removes what deleted keys gave to roles: passwords, and the attributes of roles that are not fully managed.
func (p *planner) planLeftovers() {
	if p.RevokeOnly {
		return
	}
	for _, name := range sortedKeys(p.past.Roles) {
		have, exists := p.roles[name]
		want, declared := p.desired.Roles[name]
		address := p.roleAddress(name)
		if !exists || p.isProtected(name) || p.dropped[address] {
			continue
		}
		if want.Password == nil && !p.rotates(name) && !p.keepsPassword(name) {
			p.planEndedPassword(address)
		}
		if p.past.Roles[name].Password.Cloned && p.past.Roles[name].Adopted && !declared {
			p.disableLogin(address)
		}
		if !p.fullyManages(name) {
			p.clearPrivilegedFlags(address, have, func(f flag) bool {
				return f.declared(want) == nil && p.leftByDeletedKey(address, f.keyword) && p.mayRemove(address, "set NO"+f.keyword)
			})
		}
	}
}

// clearPrivilegedFlags turns off the chosen privileged attributes.
func (p *planner) clearPrivilegedFlags(address Address, have roleRow, chosen func(flag) bool) {
	var changes []attribute
	for _, f := range flags() {
		if f.isPrivileged() && f.of(have) && chosen(f) {
			changes = append(changes, attribute{clause: "NO" + f.keyword, hazard: LosesAccess, flag: f, key: f.keyword})
		}
	}
	p.alterAttributes(address, changes)
}
