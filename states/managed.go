package states

import (
	"fmt"
	"slices"
)

// Managed is a resource that the pillar declares or did declare. Remembering it
// is how a removed line comes to revoke something.
type Managed struct {
	Address  Address
	Standing Standing
	// OID tells a retired role from a later one of the same name.
	OID uint32
}

// Standing is what has been made of a managed resource. Its values are stored in the ledger.
type Standing string

const (
	standingDeclared Standing = "declared"
	standingDisabled Standing = "disabled"
	standingAbsent   Standing = "absent"
	// standingLeft has left the pillar under additive mode, and is not yet retired.
	standingLeft    Standing = "left"
	standingRetired Standing = "retired"
)

func (a Address) isRole() bool { return a.Type == TypeUser || a.Type == TypeGroup }

// resources lists what is declared.
func (d Desired) resources() map[Address]Ensure {
	all := map[Address]Ensure{}
	for name, role := range d.Roles {
		all[role.address(name)] = role.Ensure
	}
	for name, database := range d.Databases {
		all[databaseAddress(name)] = database.Ensure
		for inner, schema := range database.Schemas {
			all[Address{TypeSchema, name, inner}] = schema.Ensure
		}
		for inner, extension := range database.Extensions {
			all[Address{TypeExtension, name, inner}] = extension.Ensure
		}
	}
	for name := range d.Grants {
		all[grantAddress(name)] = Present
	}
	return all
}

// leavers lists what is remembered and no longer declared, but for roles that are gone or out of reach.
func (p *planner) leavers() []Managed {
	declared := p.desired.resources()
	return slices.DeleteFunc(slices.Clone(p.Managed), func(m Managed) bool {
		if !m.Address.isRole() {
			_, stays := declared[m.Address]
			return stays
		}
		_, stays := p.desired.Roles[m.Address.Name]
		role, exists := p.roles[m.Address.Name]
		return stays || !exists || p.isProtected(role.Name) || m.OID != 0 && m.OID != role.OID
	})
}

func (p *planner) rememberedRoles() map[string]Managed {
	roles := slices.DeleteFunc(slices.Clone(p.Managed), func(m Managed) bool { return !m.Address.isRole() })
	return index(roles, func(m Managed) string { return m.Address.Name })
}

func (p *planner) managed() []Managed {
	var managed []Managed
	remembered := p.rememberedRoles()
	for address, ensure := range p.desired.resources() {
		_, roleExists := p.roles[address.Name]
		switch {
		case ensure == Unmanaged, ensure == Absent && (!address.isRole() || !roleExists):
		case address.isRole() && p.desired.Roles[address.Name].LoginOf != "" && p.desired.Roles[address.Name].Turn == Idle:
			managed = append(managed, Managed{Address: address, Standing: standingDisabled})
		case ensure == Present:
			managed = append(managed, Managed{Address: address, Standing: standingDeclared})
		case p.Mode == Additive && remembered[address.Name].Standing != "":
			// Nothing is taken from the role yet, so the brake must count it when it is.
			managed = append(managed, remembered[address.Name])
		case p.Mode == Additive && ensure == Disabled:
			managed = append(managed, Managed{Address: address, Standing: standingDeclared})
		case ensure == Disabled:
			managed = append(managed, Managed{Address: address, Standing: standingDisabled})
		case p.Mode != Additive:
			managed = append(managed, Managed{Address: address, Standing: standingAbsent})
		}
	}
	for _, m := range p.leavers() {
		switch {
		case m.Standing == standingRetired:
			managed = append(managed, m)
		case p.Mode == Additive && (m.Address.isRole() || m.Address.Type == TypeGrant):
			managed = append(managed, Managed{Address: m.Address, Standing: standingLeft})
		case m.Address.isRole():
			managed = append(managed, Managed{m.Address, standingRetired, p.roles[m.Address.Name].OID})
		}
	}
	slices.SortFunc(managed, func(a, b Managed) int { return compareAddresses(a.Address, b.Address) })
	return managed
}

// brake counts against the ledger and not the catalog, so it never holds up the repair of drift.
// A user counts once, whatever logs in for it.
func (p *planner) brake(steps []Step) string {
	wasDeclared := func(m Managed) bool { return m.Standing == standingDeclared || m.Standing == standingDisabled }
	if len(p.desired.resources()) == 0 && slices.ContainsFunc(p.Managed, wasDeclared) {
		return "the desired state became empty"
	}
	if p.Mode == Additive {
		return ""
	}
	// A grant's name is only a label, so renaming or merging grants takes nothing.
	revokes := slices.ContainsFunc(steps, func(s Step) bool { return slices.Contains(s.Hazards, LosesAccess) })
	var taken []string
	for _, m := range p.leavers() {
		if m.Standing != standingRetired && (m.Address.isRole() && p.userOf(m.Address.Name) == "" || m.Address.Type == TypeGrant && revokes) {
			taken = append(taken, m.Address.String())
		}
	}
	remembered := p.rememberedRoles()
	for name, role := range p.desired.Roles {
		if have, exists := p.roles[name]; exists && role.LoginOf == "" && newlyShutOut(role, have, remembered[name]) {
			taken = append(taken, role.address(name).String())
		}
	}
	if len(taken) <= p.BrakeLimit {
		return ""
	}
	slices.Sort(taken)
	return fmt.Sprintf("it retires, disables or removes %s roles and grants, and the limit is %d: %s",
		thousands(len(taken)), p.BrakeLimit, abridge(taken))
}

func newlyShutOut(want Role, have roleRow, was Managed) bool {
	switch {
	case want.Ensure == Absent:
		return was.Standing != standingAbsent
	case want.Ensure == Unmanaged, want.Ensure == Present && want.Login:
		return false
	case was.Standing == "":
		return have.Login
	}
	return was.Address.Type == TypeUser && (was.Standing == standingDeclared || was.Standing == standingLeft)
}

func (p *planner) changes(steps []Step) []Change {
	touched := map[Address]bool{}
	for _, step := range steps {
		touched[step.Address] = true
	}
	remembered := map[Address]bool{}
	for _, m := range p.Managed {
		remembered[m.Address] = true
	}
	changes := []Change{}
	for address := range p.desired.resources() {
		action := NoOp
		switch {
		case p.dropped[address]:
			action = Delete
		case p.created[address], p.copied[address], touched[address] && address.Type == TypeGrant && !remembered[address]:
			action = Create
		case touched[address]:
			action = Update
		}
		changes = append(changes, Change{address, action})
	}
	for _, m := range p.leavers() {
		action := NoOp
		switch {
		case m.Standing == standingRetired && !touched[m.Address]:
			continue
		case p.Mode == Additive:
		case m.Address.isRole():
			action = Retire
		case m.Address.Type == TypeGrant:
			action = Delete
		}
		changes = append(changes, Change{m.Address, action})
	}
	slices.SortFunc(changes, func(a, b Change) int { return compareAddresses(a.Address, b.Address) })
	return changes
}
