package compile

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

func readPublication(c *compiler, v form.Value, at states.Address, into *states.DatabaseObjects) {
	var publication states.Publication
	forget, faults := c.forgetReferences(), c.report.Faults()
	checkName(v, v.Key)
	v.Read(form.Fields{
		"ensure":             form.Into(&publication.Ensure, ensure),
		"owner":              form.Into(&publication.Owner, c.owner),
		"tables":             form.Into(&publication.Tables, form.List(tableName)),
		"schemas":            form.Into(&publication.Schemas, form.List(publishedSchema)),
		"all_tables":         form.Into(&publication.AllTables, form.Value.Bool),
		"publish":            form.Into(&publication.Publish, operations),
		"via_partition_root": form.Into(&publication.ViaPartitionRoot, form.Value.Bool),
	})
	slices.Sort(publication.Tables)
	slices.Sort(publication.Schemas)
	switch {
	case publication.Ensure == states.Absent:
		forget()
		publication = states.Publication{Ensure: states.Absent}
	case c.report.Faults() > faults:
	case publication.AllTables && len(publication.Tables)+len(publication.Schemas) > 0:
		v.At("all_tables").Errorf("this already includes every table; remove it, or remove `tables` and `schemas`")
	case publication.AllTables && at.Database == states.LedgerDatabase:
		v.At("all_tables").Errorf("this database holds the ledger, which is protected; name the tables or schemas")
	case publication.Ensure == states.Present && !publication.AllTables && !v.Has("tables") && !v.Has("schemas"):
		v.Errorf("say what it publishes, with `tables`, `schemas` or `all_tables: true`")
	}
	for _, schema := range publication.SchemasNamed() {
		c.useSchema(v, at.Database, schema)
	}
	c.record(v, at, publication)
	put(&into.Publications, at.Name, publication)
}

// tableName gives the name in one spelling, so that no choice of quotes gets past a policy.
func tableName(v form.Value) string {
	text := v.Word()
	table, ok := states.ParseTableName(text)
	switch {
	case text == "":
	case strings.ContainsAny(text, "*?") && !strings.Contains(text, `"`):
		v.Errorf("a publication takes no globs; name each table, or publish a whole schema with `schemas`")
	case !ok:
		v.Errorf(`write the table as schema.table, such as public.orders, with double quotes around a part that holds a dot`)
	case checkName(v, table.Schema) && checkName(v, table.Name):
		return table.String()
	}
	return ""
}

func publishedSchema(v form.Value) string {
	if strings.ContainsAny(v.Node.Text, "*?") {
		v.Errorf("a publication takes no globs; name each schema, or write `all_tables: true`")
	}
	return Identifier(v)
}

// operations returns nil for all of them, which is the default.
func operations(v form.Value) []states.Operation {
	if v.Empty() {
		v.Errorf("the list is empty; name at least one, or remove the key to mean all four")
	}
	given := form.List(form.Keyword("operation", states.Operations()...))(v)
	if len(given) == len(states.Operations()) {
		return nil
	}
	return slices.DeleteFunc(states.Operations(), func(o states.Operation) bool { return !slices.Contains(given, o) })
}
