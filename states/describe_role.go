package states

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// earliestYear is the first that a pillar takes in a date.
const earliestYear = 1900

var (
	// Applications keep keys in custom parameters, such as app.jwt_secret.
	secretParameter = regexp.MustCompile(`(?i)\..*(passw|secret|token|key)`)
	secretText      = regexp.MustCompile(`(?i)SCRAM-SHA-256\$|BEGIN PGP MESSAGE|PRIVATE KEY-----|passw(or)?d\s*[=:]|://[^/\s]*:[^/\s]*@`)
)

func (d *describer) describeRoles() {
	for name, row := range d.roles {
		if !d.writable("role", name, "") || !d.describes(name) {
			continue
		}
		role := Role{
			Login: row.Login, Superuser: unlessDefault(row.Superuser, false), CreateDB: unlessDefault(row.CreateDB, false),
			CreateRole: unlessDefault(row.CreateRole, false), Replication: unlessDefault(row.Replication, false), BypassRLS: unlessDefault(row.BypassRLS, false),
			Inherit: unlessDefault(row.Inherit, true), ConnectionLimit: unlessDefault(row.ConnectionLimit, -1),
			MemberOf: map[string]Membership{}, SettingsIn: map[string]Settings{},
		}
		role.Comment = d.describeComment(role.Address(name), row.Comment)
		tooEarly := row.ValidUntil != nil && row.ValidUntil.UTC().Year() < earliestYear
		if !tooEarly {
			role.ValidUntil = row.ValidUntil
		}
		if d.Roles[name] = role; tooEarly {
			d.unmanage(name, "its password expired before the year %d", earliestYear)
		}
	}
}

func (d *describer) describeComment(address Address, comment string) *string {
	if secretText.MatchString(comment) {
		d.note("the comment on %s is left out, because it may hold a secret.", address)
		return nil
	}
	if !utf8.ValidString(comment) {
		d.note("the comment on %s is left out, because it is not UTF-8.", address)
		return nil
	}
	return unlessDefault(comment, "")
}

func (d *describer) describeMemberships() {
	held := map[edge]optionSet{}
	for _, row := range d.memberships {
		// A plan leaves alone the row that a role got by creating another.
		if d.describes(row.Member) && (row.Grantor != d.server.Bootstrap || row.options() != withAdmin) {
			held[edge{row.Group, row.Member}] |= row.options()
		}
	}
	for e, options := range held {
		if d.isProtected(e.group) {
			d.unmanage(e.member, "it is a member of the protected role %q", e.group)
			continue
		}
		if !d.canName(e.group) {
			d.unmanage(e.member, "it is a member of %q, which cannot be named", e.group)
			continue
		}
		membership := Membership{Admin: options&withAdmin != 0}
		if d.server.Version >= pg16 {
			membership.Inherit, membership.Set = unlessDefault(options&withInherit != 0, d.roles[e.member].Inherit), unlessDefault(options&withSet != 0, true)
		}
		d.Roles[e.member].MemberOf[e.group] = membership
	}
}

func (d *describer) describeRoleSettings() {
	for scope := range d.settings {
		if scope == (settingScope{}) {
			d.note("the settings made with ALTER ROLE ALL stay as they are, since a pillar cannot express them.")
		}
		role, described := d.Roles[scope.Role]
		if !described || d.isProtected(scope.Role) {
			continue
		}
		settings, withheld := d.describeSettings(scope)
		switch _, declared := d.Databases[scope.Database]; {
		case scope.Database == "":
			role.Settings = settings
			d.Roles[scope.Role] = role
		case declared:
			role.SettingsIn[scope.Database] = settings
		default:
			d.unmanage(scope.Role, "it has settings in database %q, which is left out", scope.Database)
		}
		for _, why := range withheld {
			d.unmanage(scope.Role, "%s", why)
		}
	}
}

// describeSettings also says what it leaves out, and why.
func (d *describer) describeSettings(scope settingScope) (settings Settings, withheld []string) {
	settings, left := Settings{}, map[string][]string{}
	// A custom parameter can be stored in two spellings, of which a pillar takes one.
	for _, name := range index(sortedKeys(d.settings[scope]), strings.ToLower) {
		stored := d.settings[scope][name]
		if secretParameter.MatchString(name) || secretText.MatchString(stored) {
			left["may hold a secret"] = append(left["may hold a secret"], name)
			continue
		}
		if !utf8.ValidString(name) || !utf8.ValidString(stored) {
			left["are not UTF-8"] = append(left["are not UTF-8"], name)
			continue
		}
		elements := settingLiterals(name, []string{stored})
		// One element with a comma in it keeps its quotes, or it would be read as several.
		if settings[name] = elements; !slices.Equal(settingLiterals(name, elements), elements) {
			settings[name] = []string{stored}
		}
	}
	for why, names := range left {
		slices.Sort(names)
		withheld = append(withheld, "settings that "+why+" are left out ("+strings.Join(names, ", ")+")")
	}
	return settings, withheld
}
