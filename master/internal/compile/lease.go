package compile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/states"
)

// WithLease gives the state as it would be if the pillar made user a member of group until an instant.
func (s *State) WithLease(user, group string, expires time.Time) (*State, error) {
	role, declared := s.Desired.Roles[user]
	joined, groupDeclared := s.Desired.Roles[group]
	inUse := func(r states.Role) bool { return r.Ensure == states.Present || r.Ensure == states.Unmanaged }
	lasts := func(m states.Membership, declared bool) bool {
		return declared && (m.Expires.IsZero() || m.Expires.After(expires))
	}
	own, hasOwn := role.MemberOf[group]
	listed, isListed := joined.Members[user]
	switch {
	case role.LoginOf != "":
		return nil, fmt.Errorf("%q is a login of %q; name that user", user, role.LoginOf)
	case !declared || !role.Login || !inUse(role):
		return nil, fmt.Errorf("the current release has no user %q that can log in; declare it in the pillar first", user)
	case groupDeclared && (joined.Login || !inUse(joined)), !groupDeclared && !strings.HasPrefix(group, "pg_"):
		return nil, fmt.Errorf("the current release has no group %q; declare it in the pillar first", group)
	case lasts(own, hasOwn) || lasts(listed, isListed):
		return nil, fmt.Errorf("the pillar makes %q a member of %q already, for longer than the lease", user, group)
	}
	next := *s
	role.MemberOf = maps.Clone(role.MemberOf)
	put(&role.MemberOf, group, states.Membership{Expires: expires})
	next.Desired.Roles, next.Resources = maps.Clone(s.Desired.Roles), slices.Clone(s.Resources)
	next.Desired.Roles[user] = role

	resource := &next.Resources[slices.IndexFunc(next.Resources, func(r Resource) bool { return r.Address == states.Address{Type: states.TypeUser, Name: user} })]
	var err error
	resource.After, err = json.Marshal(viewRole(role, s.Passwords[user]))
	return &next, err
}
