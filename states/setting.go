package states

import (
	"slices"
	"strings"
)

// quotesElements tells whether the server stores a parameter as a list of identifiers.
func quotesElements(name string) bool {
	return slices.Contains([]string{
		"search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries",
	}, strings.ToLower(name))
}

// splitList reads a list as postgresql.conf and the catalog write it.
func splitList(text string) []string {
	var elements []string
	start, quoted := 0, false
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || text[i] == ',' && !quoted:
			element := strings.TrimSpace(text[start:i])
			if len(element) >= 2 && element[0] == '"' && element[len(element)-1] == '"' {
				element = strings.ReplaceAll(element[1:len(element)-1], `""`, `"`)
			}
			elements, start = append(elements, element), i+1
		case text[i] == '"':
			quoted = !quoted
		}
	}
	return elements
}

// settingLiterals gives what SET takes for a value. For a list of identifiers,
// a single value is read as the whole list, as in postgresql.conf.
func settingLiterals(name string, value []string) []string {
	switch {
	case !quotesElements(name):
		return []string{strings.Join(value, ", ")}
	case len(value) <= 1:
		return splitList(strings.Join(value, ""))
	}
	return value
}

func (p *planner) planRoleSettings() {
	databasesOf := map[string][]string{}
	for scope := range p.settings {
		databasesOf[scope.Role] = append(databasesOf[scope.Role], scope.Database)
	}
	for _, name := range sortedKeys(p.desired.Roles) {
		want := p.desired.Roles[name]
		address := want.address(name)
		if want.Ensure == Absent || !p.needsRole(address, name) {
			continue
		}
		databases := slices.Concat([]string{""}, databasesOf[name], sortedKeys(want.SettingsIn))
		slices.Sort(databases)
		for _, database := range slices.Compact(databases) {
			settings := want.Settings
			if database != "" {
				if settings = want.SettingsIn[database]; !p.needsDatabase(address, database) {
					continue
				}
			}
			p.planSettings(address, settingScope{name, database}, settings, want.Ensure != Unmanaged)
		}
	}
}

func (p *planner) planSettings(address Address, scope settingScope, want Settings, exact bool) {
	have := p.settings[scope]
	// The server has its own spelling of a name, and matches a custom one by the spelling it stored.
	extra := index(sortedKeys(have), strings.ToLower)
	for _, name := range sortedKeys(want) {
		literals, effect := settingLiterals(name, want[name]), Adds
		if stored, exists := extra[strings.ToLower(name)]; exists {
			delete(extra, strings.ToLower(name))
			if slices.Equal(literals, settingLiterals(name, []string{have[stored]})) {
				continue
			}
			name, effect = stored, Alters
		}
		p.addSetting(address, scope, name, effect, " = "+joinEach(literals, literal))
	}
	for _, key := range sortedKeys(extra) {
		if exact && p.mayTake(address, "reset "+extra[key]) {
			p.addSetting(address, scope, extra[key], Removes, "")
		}
	}
}

func (p *planner) addSetting(address Address, scope settingScope, name string, effect Effect, assignment string) {
	var allowed bool
	sql, summary := "ALTER DATABASE "+quote(scope.Database), "setting "+name+assignment
	if scope.Role == "" {
		allowed = p.created[address] || p.mayActAs(address, p.databases[scope.Database].Owner)
	} else {
		sql, allowed = "ALTER ROLE "+quote(scope.Role), p.mayAlterRole(address)
		if scope.Database != "" {
			sql, summary = sql+" IN DATABASE "+quote(scope.Database), summary+" in "+scope.Database
		}
	}
	if !p.may(address, !slices.Contains(p.forbidden, strings.ToLower(name)), "the right to set %s", name) || !allowed {
		return
	}
	verb := " SET "
	if effect == Removes {
		verb = " RESET "
	}
	p.add(configuring, newStep(address, effect, summary, sql+verb+strings.ReplaceAll(quote(name), ".", `"."`)+assignment))
}
