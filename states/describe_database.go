package states

import "strings"

func (d *describer) describeDatabase(row databaseRow) {
	if err := d.unreadable[row.Name]; err != nil || row.AllowConnections && !row.open() {
		d.note("database %q is left out, because it cannot be entered.", row.Name)
		return
	}
	address, grants := databaseAddress(row.Name), len(d.Grants)
	// The databases that come with a cluster are declared only for what has been put in them.
	builtIn := row.Name == LedgerDatabase || row.Name == "template0" || row.Name == "template1"
	database := Database{Ensure: Unmanaged}
	if !builtIn {
		database = d.databaseOptions(row)
	}
	settings, withheld := d.describeSettings(settingScope{Database: row.Name})
	if database.Settings = settings; len(withheld) > 0 {
		database.Ensure = Unmanaged
		d.note("%s is unmanaged: settings that may hold a secret are left out (%s).", address, strings.Join(withheld, ", "))
	}
	usual := []Privilege{"CONNECT", "TEMPORARY"}
	if builtIn && row.IsTemplate {
		usual = usual[:1]
	}
	d.describeACL(Grant{Database: row.Name}, ClassDatabase, row.Owner, row.ACL, usual)
	if c := d.contents[row.Name]; c != nil {
		database.Schemas, database.Extensions = d.describeSchemas(row.Name, c), describeExtensions(row.Name, c)
		d.describeInside(&site{databaseRow: row, contents: c, schemas: c.schemas})
	} else if !builtIn {
		d.note("database %q allows no connections, so what it holds is not described.", row.Name)
	}
	if !builtIn || len(d.Grants) > grants || len(database.Settings)+len(database.Schemas)+len(database.Extensions) > 0 || d.hasRoleSettings(row.Name) {
		d.Databases[row.Name] = database
	}
}

func (d *describer) hasRoleSettings(database string) bool {
	for scope := range d.settings {
		if scope.Database == database && scope.Role != "" && d.describes(scope.Role) {
			return true
		}
	}
	return false
}

// databaseOptions leaves out what a new database on this cluster gets anyway.
func (d *describer) databaseOptions(row databaseRow) Database {
	template := d.databases["template0"]
	text := func(value, usual string) string { return orDefault(unlike(value, usual), "") }
	database := Database{
		Owner: d.describeOwner(row.Owner), Comment: d.describeComment(databaseAddress(row.Name), row.Comment),
		Tablespace: text(row.Tablespace, template.Tablespace), Encoding: text(row.Encoding, template.Encoding),
		LCCollate: text(row.Collate, template.Collate), LCCtype: text(row.Ctype, template.Ctype),
		LocaleProvider:  text(row.LocaleProvider, template.LocaleProvider),
		ConnectionLimit: unlike(row.ConnectionLimit, -1), AllowConnections: unlike(row.AllowConnections, true),
	}
	if row.LocaleProvider == "icu" {
		database.ICULocale = text(row.ProviderLocale, template.ProviderLocale)
	}
	return database
}

// describeOwner omits a protected owner, whose name differs between clusters.
func (d *describer) describeOwner(owner string) string {
	if d.isProtected(owner) {
		return ""
	}
	return owner
}

func (d *describer) describeSchemas(database string, c *contents) map[string]Schema {
	schemas := map[string]Schema{}
	for name, row := range c.schemas {
		if row.Hidden || systemSchema(name) {
			continue
		}
		schema := Schema{Owner: d.describeOwner(row.Owner)}
		if row.OID != publicSchemaOID || row.Comment != "standard public schema" {
			schema.Comment = d.describeComment(Address{TypeSchema, database, name}, row.Comment)
		}
		if name != "public" || schema.Comment != nil || d.describes(row.Owner) {
			schemas[name] = schema
		}
	}
	return schemas
}

func describeExtensions(database string, c *contents) map[string]Extension {
	extensions := map[string]Extension{}
	for name, row := range c.extensions {
		if name != "plpgsql" && (database != LedgerDatabase || row.Schema != LedgerSchema) {
			extensions[name] = Extension{Schema: row.Schema, Version: row.Version}
		}
	}
	return extensions
}
