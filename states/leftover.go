package states

// handedOver tells a role that has just become unmanaged. It keeps what the keys that went in the same change gave it.
func (p *planner) handedOver(name string) bool {
	return p.desired.Roles[name].Ensure == Unmanaged && p.past.Roles[name].Adopted
}

// keepsPassword tells a role that is handed over with its password. Another cluster's password is never kept.
func (p *planner) keepsPassword(name string) bool {
	return p.handedOver(name) && !p.past.Roles[name].Password.Cloned
}

// gave tells whether a key that is no longer declared left something on a role or database, and keeps it in memory if so.
func (p *planner) gave(address Address, key string) bool {
	keys, _ := p.past.keysOf(address)
	if !keys[key] || address.isRole() && p.handedOver(address.Name) {
		return false
	}
	if p.leftKeys[address] == nil {
		p.leftKeys[address] = pastKeys{}
	}
	p.leftKeys[address][key] = true
	return true
}

// planLeftovers takes back what deleted lines gave to the roles themselves: their passwords, and the attributes of those that are not exact.
func (p *planner) planLeftovers() {
	if p.Curb {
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
			p.shutOut(address)
		}
		if !p.governs(name) {
			p.clearPowers(address, have, func(f flag) bool {
				return f.declared(want) == nil && p.gave(address, f.keyword) && p.mayTake(address, "set NO"+f.keyword)
			})
		}
	}
}

// clearPowers turns off the chosen ones among the attributes that are rights.
func (p *planner) clearPowers(address Address, have roleRow, chosen func(flag) bool) {
	var changes []attribute
	for _, f := range flags() {
		if f.isPower() && f.of(have) && chosen(f) {
			changes = append(changes, attribute{clause: "NO" + f.keyword, hazard: LosesAccess, flag: f, key: f.keyword})
		}
	}
	p.alterAttributes(address, changes)
}
