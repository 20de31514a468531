package states

import (
	"regexp"
	"slices"
	"strings"
)

// Publication is a publication for logical replication.
type Publication struct {
	Ensure Ensure `json:"ensure,omitempty"`
	// Owner is left alone when omitted.
	Owner string `json:"owner,omitempty"`
	// Tables are as TableName prints them. They and Schemas are sorted.
	Tables    []string `json:"tables,omitempty"`
	Schemas   []string `json:"schemas,omitempty"`
	AllTables bool     `json:"all_tables,omitempty"`
	// Publish is empty for all operations.
	Publish          []Operation `json:"publish,omitempty"`
	ViaPartitionRoot bool        `json:"via_partition_root,omitempty"`
}

// Operation is a kind of change that a publication can carry.
type Operation string

// Operations lists them in PostgreSQL's order.
func Operations() []Operation { return []Operation{"insert", "update", "delete", "truncate"} }

// SchemasNamed lists, sorted, the publication's schemas and those of its tables.
func (p Publication) SchemasNamed() []string {
	var schemas []string
	for _, table := range p.tableNames() {
		schemas = append(schemas, table.Schema)
	}
	return Union(schemas, p.Schemas)
}

func (p Publication) tableNames() (names []TableName) {
	for _, text := range p.Tables {
		name, _ := ParseTableName(text) // Check has refused what does not parse.
		names = append(names, name)
	}
	return names
}

// TableName is a table with its schema.
type TableName struct{ Schema, Name string }

var tableNameForm = regexp.MustCompile(`^("(?:[^"]|"")+"|[^."]+)\.("(?:[^"]|"")+"|[^."]+)$`)

// ParseTableName reads schema.table. Either part may be in double quotes, and keeps its case without them too.
func ParseTableName(text string) (TableName, bool) {
	parts := tableNameForm.FindStringSubmatch(text)
	if parts == nil {
		return TableName{}, false
	}
	return TableName{unquote(parts[1]), unquote(parts[2])}, true
}

// String has quotes only where they are needed.
func (t TableName) String() string {
	part := func(name string) string {
		if strings.ContainsAny(name, `."*?`) {
			return quote(name)
		}
		return name
	}
	return part(t.Schema) + "." + part(t.Name)
}

func (t TableName) sql() string { return quote(t.Schema) + "." + quote(t.Name) }

type publicationKind struct{}

func (publicationKind) declared(o DatabaseObjects) map[string]Ensure {
	return mapValues(o.Publications, func(p Publication) Ensure { return p.Ensure })
}

func (publicationKind) check(c *checker, at Address, o DatabaseObjects) {
	publication := o.Publications[at.Name]
	c.owner(at, publication.Owner)
	c.texts(at, slices.Concat(publication.Tables, publication.Schemas)...)
	c.require(!publication.AllTables || at.Database != LedgerDatabase, at, "this database holds the ledger, which is protected")
	for _, text := range publication.Tables {
		_, ok := ParseTableName(text)
		c.require(ok, at, "%q is not the name of a table with its schema", text)
	}
	for _, schema := range publication.SchemasNamed() {
		c.notLedger(at, at.Database, schema)
	}
	for _, operation := range publication.Publish {
		c.require(slices.Contains(Operations(), operation), at, "%q cannot be published", operation)
	}
}

func (publicationKind) renameRoles(o *DatabaseObjects, to renaming) {
	o.Publications = mapValues(o.Publications, func(p Publication) Publication {
		p.Owner = to.name(p.Owner)
		return p
	})
}
