package states

import (
	"cmp"
	"context"
	"maps"

	"github.com/jackc/pgx/v5"
)

// readSessions asks only about the databases that are to be renamed.
func (s *Snapshot) readSessions(ctx context.Context, conn *pgx.Conn, desired Desired) error {
	var names []string
	for name, want := range desired.Databases {
		if want.RenamedFrom != "" && has(s.databases)(name) && !has(s.databases)(want.RenamedFrom) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	var rows []struct{ Database, Role string }
	err := read(ctx, conn, func(batch *pgx.Batch) { queue(batch, &rows, "sessions", names) })
	s.sessions = map[string][]string{}
	for _, row := range rows {
		s.sessions[row.Database] = append(s.sessions[row.Database], row.Role)
	}
	return err
}

func (p *planner) planRenames() {
	for address, refusal := range p.renames.refusals {
		p.problem(address, "%s", refusal)
	}
	for address, doubt := range p.renames.doubts {
		p.warn(address, "%s", doubt)
	}
	p.planRoleRenames()
	for _, database := range sortedKeys(p.renames.schemas) {
		for _, name := range sortedKeys(p.renames.schemas[database]) {
			p.planSchemaRename(Address{TypeSchema, database, name})
		}
	}
	for _, name := range sortedKeys(p.renames.databases) {
		p.planDatabaseRename(databaseAddress(p.renames.databases[name]), name)
	}
}

func (p *planner) mayRename(address Address) bool {
	return p.renames.refusals[address] == "" && !p.isBlocked(address) && p.mayRemove(address, "rename it")
}

func renameStep(address Address, keyword, present, name string) Step {
	// Clients that still use the old name are refused from then on.
	return newStep(address, Alters, "rename "+present+" -> "+name, "ALTER "+keyword+" "+quote(present)+" RENAME TO "+quote(name), LosesAccess)
}

// planRoleRenames has one transaction, which also updates the settings by which a login assumes a renamed role.
func (p *planner) planRoleRenames() {
	waits := map[string]bool{} // A user and its logins are renamed together.
	userOf := func(role string) string { return cmp.Or(p.desired.Roles[role].LoginOf, role) }
	for _, present := range p.renames.roles {
		waits[userOf(present)] = !p.mayRenameRole(p.roleAddress(present)) || waits[userOf(present)]
	}
	var statements []Statement
	to := renaming{}
	for _, name := range sortedKeys(p.renames.roles) {
		if present := p.renames.roles[name]; !waits[userOf(present)] {
			p.noteTakeover(p.roleAddress(present), "", "its name")
			to[present], statements = name, append(statements, renameStep(p.roleAddress(present), "ROLE", present, name).statement())
		}
	}
	if p.renamedRoles = to; len(to) > 0 {
		p.queue(renamingShared, OwnTransaction, append(statements, p.followingSettings(to)...)...)
	}
}

func (p *planner) mayRenameRole(address Address) bool {
	if !p.mayRename(address) || !p.mayAlterRole(address) {
		return false
	}
	stored, hasPassword := p.passwords[address.Name]
	if want := p.desired.Roles[address.Name].Password; hasPassword && stored.verifier.IsZero() && (want == nil || !want.None && want.Verifier.IsZero() && !p.DryRun) {
		p.problem(address, "it is not renamed, because PostgreSQL would erase its md5 password; declare a password, or set it again as SCRAM")
		return false
	}
	return true
}

func (p *planner) followingSettings(to renaming) (statements []Statement) {
	for _, name := range sortedKeys(p.desired.Roles) {
		want, address := p.desired.Roles[name], p.roleAddress(name)
		scopes := maps.Collect(maps.All(want.SettingsIn))
		scopes[""] = want.Settings
		for _, database := range sortedKeys(scopes) {
			for parameter, value := range scopes[database] {
				if SettingName(parameter) == "role" && to[value[0]] != "" && (has(p.roles)(name) || p.created[address]) && (database == "" || has(p.databases)(database)) {
					statements = append(statements, settingStep(address, settingScope{to.name(name), database}, "role", Alters, " = "+literal(to[value[0]])).statement())
				}
			}
		}
	}
	return statements
}

func (p *planner) planSchemaRename(address Address) {
	database, present := p.databases[address.Database], p.renames.schemas[address.Database][address.Name]
	owner := (&databaseState{databaseRow: database}).actualOwner(p.contents[database.Name].schemas[address.Name].Owner)
	if !p.mayRename(address) || !p.mayActAs(address, owner) || !p.may(address, database.MayCreate, "CREATE on database %q", database.Name) {
		return
	}
	if past := has(p.past.Databases[database.Name].Schemas); !past(present) && !past(address.Name) {
		p.takeovers[Takeover{Address: Address{TypeSchema, database.Name, present}, What: "its name"}] = true
	}
	p.queue(renamingSchemas, OwnTransaction, renameStep(address, "SCHEMA", present, address.Name).in(database.Name).statement())
}

func (p *planner) planDatabaseRename(address Address, name string) {
	if !p.mayRename(address) || !p.mayActAs(address, p.databases[address.Name].Owner) || !p.may(address, p.admin().CreateDB, "CREATEDB") {
		return
	}
	if roles := p.sessions[address.Name]; len(roles) > 0 {
		p.problem(address, "it is not renamed while %q has sessions, of %s; stop those clients, and it is renamed at the next apply or check", address.Name, abridge(roles))
		return
	}
	p.noteTakeover(address, "", "its name")
	p.queue(renamingShared, OwnTransaction, renameStep(address, "DATABASE", address.Name, name).statement())
}
