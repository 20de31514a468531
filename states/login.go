package states

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Turn says whether it is a role's turn to log in for its user. The zero value is that it is.
type Turn string

// The other turns.
const (
	// Undecided is for a plan that reads no secret: LOGIN and the password are left alone.
	Undecided Turn = "undecided"
	// Idle cannot log in, under additive mode too.
	Idle Turn = "idle"
)

// Logins names the two roles that take turns at logging in for a user with overlap.
func Logins(user string) []string { return []string{user + "_a", user + "_b"} }

// AsLogin gives a login for r, whose name is user. It has what PostgreSQL takes from
// the role that logs in. The rest counts once the session has assumed the user.
func (r Role) AsLogin(user string) Role {
	login := Role{Login: true, Ensure: r.Ensure, LoginOf: user, ReassignTo: r.ReassignTo}
	if r.Ensure == Absent {
		return login
	}
	login.Turn, login.MemberOf, login.Comment = Undecided, map[string]Membership{user: {}}, r.Comment
	login.Replication, login.ConnectionLimit, login.ValidUntil = r.Replication, r.ConnectionLimit, r.ValidUntil
	login.Settings, login.SettingsIn = Settings{}, r.SettingsIn
	if maps.Copy(login.Settings, r.Settings); !setsRole(r.Settings) {
		login.Settings["role"] = []string{user}
	}
	return login
}

func setsRole[Value any](settings map[string]Value) bool {
	return slices.ContainsFunc(sortedKeys(settings), func(name string) bool { return strings.EqualFold(name, "role") })
}

// WithLogins adds to names the other roles that log in for the same users.
func (d Desired) WithLogins(names []string) []string {
	return withLogins(names, func(name string) string { return d.Roles[name].LoginOf })
}

func withLogins(names []string, userOf func(string) string) []string {
	all := slices.Clone(names)
	for _, name := range names {
		user := cmp.Or(userOf(name), name)
		all = append(all, user)
		for _, login := range Logins(user) {
			if userOf(login) == user {
				all = append(all, login)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// userOf is the user that a role logs in for, by the desired state or else by the catalog. It is empty for any other role.
func (p *planner) userOf(name string) string {
	return cmp.Or(p.desired.Roles[name].LoginOf, p.assumed(name))
}

func (p *planner) assumed(name string) string {
	for _, group := range p.groupsOf[name] {
		if slices.Contains(Logins(group), name) && setsRole(p.settings[settingScope{Role: name}]) {
			return group
		}
	}
	return ""
}

// planLogins comes first. No file names a login, so a role that merely has the name of one is never
// taken over. One that only Vault names, after overlap was turned off, is not created either.
func (p *planner) planLogins() {
	remembered := p.rememberedRoles()
	for _, name := range sortedKeys(p.desired.Roles) {
		want := p.desired.Roles[name]
		if want.LoginOf == "" || p.assumed(name) == want.LoginOf {
			continue
		}
		_, exists := p.roles[name]
		_, known := remembered[name]
		switch {
		case !p.desired.Roles[want.LoginOf].Overlap:
			p.problem(want.Address(name), "Vault names it as the login of %q, which on this server it is not", want.LoginOf)
		case exists && !known:
			p.problem(want.Address(name), "a role of this name exists, and is not a login of %q; rename one of them", want.LoginOf)
		default:
			continue
		}
		p.desired.Roles = maps.Clone(p.desired.Roles)
		delete(p.desired.Roles, name)
	}
	p.locked = withLogins(p.locked, p.userOf)
}

// closes tells a login that a rotation has finished with. A curb may work from an outdated release, whose idle login is now the live one.
func (p *planner) closes(want Role) bool { return want.Turn == Idle && !p.Curb }
