package states

import (
	"cmp"
	"slices"
	"time"
)

// leaseMemory is how long after its end a lease is still enforced as ended.
const leaseMemory = 7 * 24 * time.Hour

// Orders are what operators have decided for a cluster outside the pillar. They
// outlast releases. Of two orders about one thing the later counts, so copies can be merged.
type Orders struct {
	Leases     []Lease    `json:"leases,omitempty"`
	Locks      []Lock     `json:"locks,omitempty"`
	Suspension Suspension `json:"suspension,omitzero"`
}

// Lease makes User a member of Role until it Expires.
type Lease struct {
	User      string    `json:"user"`
	Role      string    `json:"role"`
	Expires   time.Time `json:"expires"`
	Reason    string    `json:"reason"`
	By        string    `json:"by"`
	Approvers []string  `json:"approvers,omitempty"`
	Since     time.Time `json:"since"`
}

// Lock keeps a user from logging in, whatever the pillar says, until it is Lifted.
type Lock struct {
	User   string    `json:"user"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	Lifted bool      `json:"lifted,omitempty"`
}

// Suspension stops every change but expiry and locks, while it is Active.
type Suspension struct {
	Active bool      `json:"active"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
}

// Merge gives the later order about each thing, sorted, and forgets leases that ended long before now.
func (o Orders) Merge(other Orders, now time.Time) Orders {
	merged := Orders{Leases: slices.Concat(o.Leases, other.Leases), Locks: slices.Concat(o.Locks, other.Locks), Suspension: o.Suspension}
	slices.SortFunc(merged.Leases, func(a, b Lease) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Role, b.Role), b.Since.Compare(a.Since))
	})
	merged.Leases = slices.CompactFunc(merged.Leases, func(a, b Lease) bool { return a.User == b.User && a.Role == b.Role })
	merged.Leases = slices.DeleteFunc(merged.Leases, func(l Lease) bool { return now.Sub(l.Expires) > leaseMemory })
	slices.SortFunc(merged.Locks, func(a, b Lock) int { return cmp.Or(cmp.Compare(a.User, b.User), b.Since.Compare(a.Since)) })
	merged.Locks = slices.CompactFunc(merged.Locks, func(a, b Lock) bool { return a.User == b.User })
	if other.Suspension.Since.After(o.Suspension.Since) {
		merged.Suspension = other.Suspension
	}
	return merged
}

// Cloned gives the orders for another cluster that takes over a copy of this one. Its leases end, and its locks hold.
func (o Orders) Cloned(now time.Time) Orders {
	cloned := Orders{Leases: slices.Clone(o.Leases), Locks: o.Locks}
	for i, lease := range cloned.Leases {
		if lease.Expires.After(now) {
			cloned.Leases[i].Expires = now.UTC().Truncate(time.Second)
		}
	}
	return cloned
}

// Latest is when the last order was given.
func (o Orders) Latest() time.Time {
	instants := []time.Time{o.Suspension.Since}
	for _, lease := range o.Leases {
		instants = append(instants, lease.Since)
	}
	for _, lock := range o.Locks {
		instants = append(instants, lock.Since)
	}
	return slices.MaxFunc(instants, time.Time.Compare)
}

// Locked lists the users that are locked now.
func (o Orders) Locked() (users []string) {
	for _, lock := range o.Locks {
		if !lock.Lifted {
			users = append(users, lock.User)
		}
	}
	return users
}

// planLocks holds in every mode, and for roles that the pillar does not declare too.
func (p *planner) planLocks() {
	for _, name := range p.locked {
		have, exists := p.roles[name]
		switch {
		case !exists:
		case p.isProtected(name):
			p.warn(p.roleAddress(name), "it is protected, and is not locked")
		default:
			p.shutOut(p.roleAddress(name))
			if !p.governs(name) && (have.Login || slices.Contains(p.Shut, name)) {
				p.shut = append(p.shut, name)
			}
		}
	}
	// The pillar says nothing of these, so only the ledger knows that they could log in.
	for _, name := range p.Shut {
		have, exists := p.roles[name]
		if !exists || have.Login || slices.Contains(p.locked, name) || p.governs(name) {
			continue
		}
		p.shut = append(p.shut, name)
		if address := (Address{Type: TypeUser, Name: name}); p.mayAlterRole(address) {
			p.add(alteringRoles, newStep(address, Alters, "LOGIN", "ALTER ROLE "+quote(name)+" LOGIN", GainsPrivilege))
		}
	}
}

// leases gives those that can count: a user that has been retired, disabled or dropped keeps none.
func (p *planner) leases() []Lease {
	return slices.DeleteFunc(slices.Clone(p.Orders.Leases), func(l Lease) bool {
		_, userExists := p.roles[l.User]
		_, roleExists := p.roles[l.Role]
		return !userExists || !roleExists || p.isProtected(l.User) || p.isProtected(l.Role) ||
			!p.expired(l.Expires) && !p.desired.CanLease(l.User, l.Role)
	})
}

// CanLease tells whether both the user and the role are in service.
func (d Desired) CanLease(user, role string) bool {
	usable := func(name string) bool {
		role, declared := d.Roles[name]
		return declared && (role.Ensure == Present || role.Ensure == Unmanaged)
	}
	return usable(user) && (usable(role) || predefinedRole(role))
}

// curb leaves only what ends access. The plan is an additive one, in which that is expiry and locks.
func (p *planner) curb() {
	has := func(hazard Hazard) func(Statement) bool {
		return func(s Statement) bool { return slices.Contains(s.Step.Hazards, hazard) }
	}
	concerned := map[Address]bool{}
	for at, batches := range p.stages {
		delete(p.stages, at)
		for _, batch := range batches {
			if batch.Statements = slices.DeleteFunc(batch.Statements, has(GainsPrivilege)); slices.ContainsFunc(batch.Statements, has(LosesAccess)) {
				p.stages[at] = append(p.stages[at], batch)
			}
		}
	}
	for _, name := range p.locked {
		concerned[p.roleAddress(name)] = true
	}
	for problem := range p.problems {
		if !concerned[problem.Address] {
			delete(p.problems, problem)
		}
	}
	clear(p.warnings)
}
