package states

func (d *describer) describeDatabase(row databaseRow) {
	if !d.writable("database", row.Name, "") {
		return
	}
	if err := d.unreadable[row.Name]; err != nil || row.AllowConnections && !row.open() {
		d.note("database %q is left out, because it cannot be entered.", row.Name)
		return
	}
	address, grants := databaseAddress(row.Name), len(d.Grants)
	// The databases that come with a cluster are declared only for what has been put in them.
	builtIn := BuiltInDatabase(row.Name)
	database := Database{Ensure: Unmanaged}
	if !builtIn {
		database = d.databaseOptions(row)
	}
	settings, withheld := d.describeSettings(settingScope{Database: row.Name})
	database.Settings = settings
	for _, why := range withheld {
		database.Ensure = Unmanaged
		d.note("%s is unmanaged: %s.", address, why)
	}
	d.everywhere = map[classRight]bool{}
	d.describeACL(Grant{Database: row.Name}, ClassDatabase, row.Owner, d.withoutAuthUser(row), usualOnDatabase(row, builtIn))
	if c := d.contents[row.Name]; c != nil {
		s := &databaseState{databaseRow: row, contents: c, schemas: c.schemas}
		for _, kind := range objectKinds() {
			kind.describe(d, s, &database.DatabaseObjects)
		}
		d.describeInside(s)
	} else if !builtIn {
		d.note("database %q allows no connections, so what it holds is not described.", row.Name)
	}
	if !builtIn || len(d.Grants) > grants || len(database.Settings)+len(database.types()) > 0 || d.hasRoleSettings(row.Name) {
		d.Databases[row.Name] = database
	}
}

// usualOnDatabase is what PUBLIC has on another cluster if the pillar says nothing. A database that pgpillar creates is closed to it.
func usualOnDatabase(row databaseRow, builtIn bool) []Privilege {
	switch {
	case !builtIn:
		return []Privilege{"TEMPORARY"}
	case row.IsTemplate:
		return []Privilege{"CONNECT"}
	}
	return []Privilege{"CONNECT", "TEMPORARY"}
}

func (d *describer) hasRoleSettings(database string) bool {
	for scope := range d.settings {
		if scope.Database == database && scope.Role != "" && d.describes(scope.Role) {
			return true
		}
	}
	return false
}

// databaseOptions has the whole locale, since another cluster's template0 may differ from this one's.
func (d *describer) databaseOptions(row databaseRow) Database {
	database := Database{
		Owner: d.describeOwner(row.Owner), Comment: d.describeComment(databaseAddress(row.Name), row.Comment),
		Encoding: row.Encoding, LocaleProvider: row.LocaleProvider, LCCollate: row.Collate, LCCtype: row.Ctype,
		ConnectionLimit: unlessDefault(row.ConnectionLimit, -1), AllowConnections: unlessDefault(row.AllowConnections, true),
	}
	if row.Tablespace != d.databases["template0"].Tablespace && d.writable("tablespace", row.Tablespace, "") {
		database.Tablespace = row.Tablespace
	}
	switch {
	case row.LocaleProvider == "icu":
		database.ICULocale = row.ProviderLocale
	case row.LocaleProvider == "builtin":
		database.Locale = row.ProviderLocale
	case row.Collate == row.Ctype:
		database.Locale, database.LCCollate, database.LCCtype = row.Collate, "", ""
	}
	return database
}

// describeOwner omits a protected owner, whose name differs between clusters, and one that cannot be named.
func (d *describer) describeOwner(owner string) string {
	if d.isProtected(owner) || !d.canName(owner) {
		return ""
	}
	return owner
}
