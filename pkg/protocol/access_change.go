package protocol

import (
	"fmt"
	"strings"
)

// AccessAction says which way access changes.
type AccessAction string

// The actions.
const (
	Gains AccessAction = "gains"
	Loses AccessAction = "loses"
	// AccessUnknown stands for a database that could not be read.
	AccessUnknown AccessAction = "unknown"
)

// Superuser is the one privilege of an AccessChange that has no database.
const Superuser = "SUPERUSER"

// AccessChange is what one login gains or loses on some tables of one schema.
type AccessChange struct {
	Role       string       `json:"role"`
	Action     AccessAction `json:"action"`
	Privileges []string     `json:"privileges"`
	Database   string       `json:"database,omitempty"`
	Schema     string       `json:"schema,omitempty"`
	Tables     []string     `json:"tables,omitempty"`
	// Columns is empty for whole tables.
	Columns []string `json:"columns,omitempty"`
	// Through names the other roles that hold the privileges.
	Through []string `json:"through,omitempty"`
	// Publications is set where the login reads the tables' changes through these, with no grant.
	Publications []string `json:"publications,omitempty"`
}

// String is the change as a sentence.
func (c AccessChange) String() string {
	if c.Action == AccessUnknown {
		return fmt.Sprintf("database %s could not be read, so the changes there are not known", c.Database)
	}
	text := fmt.Sprintf("%s %s %s", c.Role, c.Action, strings.Join(c.Privileges, ", "))
	if len(c.Columns) > 0 {
		text += " (" + strings.Join(c.Columns, ", ") + ")"
	}
	if len(c.Tables) == 1 {
		text += fmt.Sprintf(" on table %s in %s.%s", c.Tables[0], c.Database, c.Schema)
	} else if len(c.Tables) > 1 {
		text += fmt.Sprintf(" on %d tables in %s.%s", len(c.Tables), c.Database, c.Schema)
	}
	if len(c.Through) > 0 {
		text += ", through " + strings.Join(c.Through, " and ")
	}
	if len(c.Publications) > 0 {
		text += ", through publication " + strings.Join(c.Publications, " and ")
	}
	return text
}
