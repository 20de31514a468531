package compile

import (
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

func readDatabase(c *compiler, v form.Value, at states.Address, _ *states.DatabaseObjects) {
	var database states.Database
	var policy string
	name, forget, resources := v.Key, c.forgetReferences(), len(c.Resources)
	checkName(v, name)
	v.Read(c.withSections(name, &database.DatabaseObjects, form.Fields{
		"ensure":            form.Into(&database.Ensure, ensure),
		"deletion_policy":   form.Into(&policy, form.Keyword("value", "retain", "delete")),
		"owner":             form.Into(&database.Owner, c.owner),
		"comment":           form.Optional(&database.Comment, form.Value.Text),
		"tablespace":        form.Into(&database.Tablespace, Identifier),
		"template":          func(v form.Value) { database.Template = c.template(v, name) },
		"encoding":          form.Into(&database.Encoding, form.Value.Word),
		"locale":            form.Into(&database.Locale, form.Value.Word),
		"lc_collate":        form.Into(&database.LCCollate, form.Value.Word),
		"lc_ctype":          form.Into(&database.LCCtype, form.Value.Word),
		"locale_provider":   form.Into(&database.LocaleProvider, form.Keyword("provider", "libc", "icu", "builtin")),
		"icu_locale":        form.Into(&database.ICULocale, form.Value.Word),
		"connection_limit":  form.Optional(&database.ConnectionLimit, connectionLimit),
		"allow_connections": form.Optional(&database.AllowConnections, form.Value.Bool),
		"settings":          form.Into(&database.Settings, settings),
		"renamed_from":      form.Into(&database.RenamedFrom, Identifier),
	}))
	database.Deletable = policy == "delete"
	checkDatabaseKeys(v, database)
	if database.Ensure == states.Absent {
		forget()
		c.Resources = c.Resources[:resources]
		database = states.Database{Ensure: database.Ensure, Deletable: database.Deletable}
	}
	c.noteRename(v, at, database.Ensure, database.RenamedFrom)
	c.Desired.Databases[name] = database
	c.record(v, at, viewDatabase(database))
}

func checkDatabaseKeys(v form.Value, database states.Database) {
	const protected = "this database holds the ledger and is protected, so it cannot be dropped or closed"
	switch {
	case v.Key == states.LedgerDatabase && database.Ensure == states.Absent:
		v.At("ensure").Errorf(protected)
	case v.Key == states.LedgerDatabase && database.AllowConnections != nil && !*database.AllowConnections:
		v.At("allow_connections").Errorf(protected)
	case v.Key == states.LedgerDatabase && database.ConnectionLimit != nil && *database.ConnectionLimit == 0:
		v.At("connection_limit").Errorf(protected)
	case database.Ensure == states.Absent && !database.Deletable:
		v.At("ensure").Errorf("dropping a database destroys its data; add `deletion_policy: delete` to confirm, or remove the database from the pillar to keep it")
	}
}

func (c *compiler) template(v form.Value, database string) string {
	name := Identifier(v)
	if name == database {
		v.Errorf("a database cannot be its own template")
	} else if name != "template0" && name != "template1" {
		c.needDatabase(v, name)
	}
	return name
}

func readSchema(c *compiler, v form.Value, at states.Address, into *states.DatabaseObjects) {
	var schema states.Schema
	forget := c.forgetReferences()
	v.Read(form.Fields{
		"ensure":  form.Into(&schema.Ensure, ensure),
		"owner":   form.Into(&schema.Owner, c.owner),
		"comment": form.Optional(&schema.Comment, form.Value.Text),

		"owns_objects": form.Optional(&schema.OwnsObjects, form.Value.Bool),
		"renamed_from": form.Into(&schema.RenamedFrom, Identifier),
	})
	system := strings.HasPrefix(v.Key, "pg_") || v.Key == "information_schema"
	if checkName(v, v.Key) && !refuseLedger(v, at.Database, v.Key) && system && !onlyNamed(v, schema.Ensure) {
		v.Errorf("the name is reserved for a system schema, which a grant can name without declaring it")
	}
	if schema.Ensure == states.Absent {
		forget()
		schema = states.Schema{Ensure: schema.Ensure}
	}
	if schema.OwnsObjects != nil && *schema.OwnsObjects && schema.Owner == "" {
		v.At("owns_objects").Errorf("this gives the schema's objects to its owner; name that role with `owner`")
	}
	c.noteRename(v, at, schema.Ensure, schema.RenamedFrom)
	c.record(v, at, schema)
	put(&into.Schemas, at.Name, schema)
}

func readExtension(c *compiler, v form.Value, at states.Address, into *states.DatabaseObjects) {
	var extension states.Extension
	checkName(v, v.Key)
	v.Read(form.Fields{
		"ensure":  form.Into(&extension.Ensure, ensure),
		"schema":  form.Into(&extension.Schema, Identifier),
		"version": form.Into(&extension.Version, form.Value.Word),
	})
	if extension.Ensure == states.Absent {
		extension = states.Extension{Ensure: extension.Ensure}
	} else if extension.Schema != "" {
		c.useSchema(v.At("schema"), at.Database, extension.Schema)
	}
	c.record(v, at, extension)
	put(&into.Extensions, at.Name, extension)
}
