package release

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

// OnlyRemoves tells whether the change to one resource can only take access away. It says no when in doubt.
func (d *Diff) OnlyRemoves(address states.Address) bool {
	if _, was := d.old[address]; !was {
		return false
	}
	before, after := d.in.Before.Desired, d.in.Desired
	_, stays := d.now[address]
	switch address.Type {
	case states.TypeUser, states.TypeGroup:
		old := before.Roles[address.Name]
		now, named := after.Roles[address.Name]
		if !stays {
			// An unmanaged role is not retired, and may lose a limit. One that is still named has changed its type.
			return old.Ensure != states.Unmanaged && !named
		}
		// Deleting the line removes the password.
		_, had := d.in.Before.Passwords[address.Name]
		if _, has := d.in.Passwords[address.Name]; had && !has && now.Password == nil {
			now.Password = &states.Password{None: true}
		}
		return (!d.NewSecret(address.Name) || now.Password != nil && now.Password.None) && roleOnlyLoses(old, now)
	case states.TypeGrant:
		old := before.Grants[address.Name]
		// Deleting a grant that closed something to PUBLIC opens it again.
		return !slices.Contains(old.To, states.Public) && (!stays || grantOnlyLoses(old, after.Grants[address.Name]))
	}
	return false
}

// roleOnlyLoses undoes in now each loss that it knows of, and then needs the two to be equal.
func roleOnlyLoses(old, now states.Role) bool {
	if old.Ensure == states.Present && now.Ensure == states.Disabled {
		now.Ensure = old.Ensure
	}
	if now.Password != nil && now.Password.None {
		now.Password = old.Password
	}
	for _, flag := range []struct{ old, now **bool }{
		{&old.Superuser, &now.Superuser}, {&old.CreateDB, &now.CreateDB}, {&old.CreateRole, &now.CreateRole},
		{&old.Replication, &now.Replication}, {&old.BypassRLS, &now.BypassRLS},
	} {
		if had, has := *flag.old, *flag.now; had != nil && *had && (has == nil || !*has) {
			*flag.now = had
		}
	}
	if now.ValidUntil != nil && (old.ValidUntil == nil || now.ValidUntil.Before(*old.ValidUntil)) && old.Ensure != states.Unmanaged {
		now.ValidUntil = old.ValidUntil
	}
	if isSubset(now.MemberOf, old.MemberOf) && isSubset(now.Members, old.Members) {
		now.MemberOf, now.Members = old.MemberOf, old.Members
	}
	return reflect.DeepEqual(old, now)
}

func isSubset(some, all map[string]states.Membership) bool {
	for name, membership := range some {
		if other, found := all[name]; !found || !reflect.DeepEqual(other, membership) {
			return false
		}
	}
	return true
}

func grantOnlyLoses(old, now states.Grant) bool {
	within := func(some, all []string) bool {
		return len(some) > 0 && !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
	}
	if within(now.To, old.To) {
		now.To = old.To
	}
	if within(now.Objects, old.Objects) {
		now.Objects = old.Objects
	}
	if old.Access == states.Write && now.Access == states.Read {
		now.Access = old.Access
	}
	fewer := maps.EqualFunc(now.Privileges, old.Privileges, func(some, all []states.Privilege) bool {
		return !slices.ContainsFunc(some, func(p states.Privilege) bool { return !slices.Contains(all, p) })
	})
	if fewer {
		now.Privileges = old.Privileges
	}
	return reflect.DeepEqual(old, now)
}
