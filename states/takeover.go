package states

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The keys that are no attribute's keyword.
const (
	keyPassword  = "password"
	keyOwner     = "owner"
	keyExclusive = "exclusive"
	keyLimit     = "CONNECTION LIMIT"
	keyValidity  = "VALID UNTIL"
	keyAllow     = "ALLOW_CONNECTIONS"
)

func settingKey(scope settingScope, name string) string {
	if scope.Role == "" || scope.Database == "" {
		return "setting " + SettingName(name)
	}
	return "setting " + SettingName(name) + " in " + scope.Database
}

func (k pastKeys) note(key string, declared bool) {
	if declared {
		k[key] = false
	}
}

func (k pastKeys) noteSettings(scope settingScope, settings Settings) {
	for name := range settings {
		k[settingKey(scope, name)] = true
	}
}

// keys lists what is declared for the role itself. A deleted limit stays, since lifting it would give access.
func (r Role) keys() pastKeys {
	keys := pastKeys{}
	for _, f := range flags() {
		if declared := f.declared(r); declared != nil {
			keys[f.keyword] = *declared && f.isPrivileged()
		}
	}
	keys.note(keyLimit, r.ConnectionLimit != nil)
	keys.note(keyValidity, r.ValidUntil != nil)
	keys.note(keyPassword, r.Password != nil)
	keys.note(keyExclusive, r.Exclusive)
	keys.noteSettings(settingScope{}, r.Settings)
	for database, settings := range r.SettingsIn {
		keys.noteSettings(settingScope{"role", database}, settings)
	}
	return keys
}

func (d Database) keys() pastKeys {
	keys := pastKeys{}
	keys.note(keyOwner, d.Owner != "")
	keys.note(keyLimit, d.ConnectionLimit != nil)
	keys.note(keyAllow, d.AllowConnections != nil)
	keys.noteSettings(settingScope{}, d.Settings)
	return keys
}

// isUnknown tells whether a role or database is not adopted, and the pillar has never declared this key for it.
func (p *planner) isUnknown(address Address, key string) bool {
	keys, adopted := p.past.keysOf(address)
	_, declared := keys[key]
	_, retired := p.retired[address.Name]
	return !adopted && !declared && !p.created[address] && (!retired || !address.isRole())
}

// noteTakeover records that the plan takes something from a role or database, if the ledger has not adopted that.
func (p *planner) noteTakeover(address Address, key, what string) {
	if p.isUnknown(address, key) {
		p.takeovers[Takeover{Address: address, What: what}] = true
	}
}

// noteTakeoverInside is noteTakeover for something in a database.
func (p *planner) noteTakeoverInside(s *databaseState, what string) {
	if s.unknown {
		p.takeovers[Takeover{Address: databaseAddress(s.Name), What: what}] = true
	}
}

func (p *planner) noteRevocation(s *databaseState, class Class, c clause) {
	inside := !class.ClusterWide()
	if !c.revokes() || c.neutral || inside && (!s.declared || p.created[databaseAddress(s.Name)]) {
		return
	}
	what, where := c.label+" on "+string(class), ""
	if inside {
		where = " in " + s.Name
	}
	for _, grantee := range c.grantees {
		givenBack := grantee == Public && p.past.Databases[s.Name].Reopened
		if _, retired := p.retired[grantee]; !retired && inside && !givenBack {
			p.noteTakeoverInside(s, what+" for "+grantee)
		}
		if p.fullyManages(grantee) {
			p.noteTakeover(p.roleAddress(grantee), "", what+where)
		}
	}
}

// sortedTakeovers returns Plan.Takeovers.
func (p *planner) sortedTakeovers() []Takeover {
	all := slices.SortedFunc(maps.Keys(p.takeovers), func(a, b Takeover) int {
		return cmp.Or(compareAddresses(a.Address, b.Address), strings.Compare(a.What, b.What))
	})
	for i := range all {
		all[i].What = printable(all[i].What)
	}
	return all
}
