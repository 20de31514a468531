package states

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// A role's name is bytes that all databases share, and each database reads them in its own encoding. So
// roles are read by OID, and a statement that runs in another encoding than the ledger's looks them up.

// roleMark encloses a name that not every database spells alike. No name and no statement can hold it.
const roleMark = "\x00"

// quoteRole is quote for a role's name. Its result must pass through planner.finishStatement.
func quoteRole(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return roleMark + name + roleMark
	}
	return quote(name)
}

// finishStatement writes the role names for the statement's database, and makes its step printable.
func (p *planner) finishStatement(statement *Statement) {
	step := &statement.Step
	step.SQL, step.Summary = printable(quoteMarkedRoles(step.SQL)), printable(step.Summary)
	shared := p.databases[LedgerDatabase].Encoding
	local, created := p.encodings[step.Database]
	if !created {
		local = p.databases[step.Database].Encoding
	}
	for i, command := range statement.Commands {
		switch sql := command.Reveal(); {
		case !strings.Contains(sql, roleMark):
		case local == shared && utf8.ValidString(sql):
			statement.Commands[i] = secret.NewText(quoteMarkedRoles(sql))
		default:
			statement.Commands[i] = secret.NewText(lookUpMarkedRoles(sql, shared))
		}
	}
}

func quoteMarkedRoles(sql string) string {
	parts := strings.Split(sql, roleMark)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = quote(parts[i])
	}
	return strings.Join(parts, "")
}

// lookUpMarkedRoles has the server find each name by its bytes, which it would refuse or convert in a statement's text.
func lookUpMarkedRoles(sql, encoding string) string {
	parts := strings.Split(sql, roleMark)
	for i, part := range parts {
		if i%2 == 0 {
			parts[i] = literal(part)
			continue
		}
		bytes := fmt.Sprintf("decode('%x', 'hex')", part)
		if utf8.ValidString(part) {
			bytes = "convert(" + bytes + ", 'UTF8', " + literal(encoding) + ")"
		}
		parts[i] = "(SELECT oid::regrole::text FROM pg_roles WHERE replace(rolname, chr(92), repeat(chr(92), 2))::bytea = " + bytes + ")"
	}
	return "DO " + literal("BEGIN EXECUTE "+strings.Join(parts, " || ")+"; END")
}

// printable writes each byte that is not UTF-8 as \xNN. A SQL_ASCII database can hold any.
func printable(text string) string { return escapeBytes(text, `\x%02x`) }

// PrintableJSON does the same inside the strings of a JSON text, whose reader would lose those bytes.
func PrintableJSON(text string) string { return escapeBytes(text, `\\x%02x`) }

func escapeBytes(text, format string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, format, text[0])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// RoleNames maps OIDs, as the queries give them, to names.
type RoleNames map[string]string

func (s *Snapshot) roleNames() RoleNames {
	names := RoleNames{}
	for name, role := range s.roles {
		names[strconv.FormatUint(uint64(role.OID), 10)] = name
	}
	return names
}

// Of knows PUBLIC, and names a role that has vanished as the server does.
func (n RoleNames) Of(oid string) string {
	if oid == "0" {
		return Public
	}
	if name, exists := n[oid]; exists {
		return name
	}
	return "unknown (OID=" + oid + ")"
}

func (n RoleNames) fill(list acl) {
	for i, e := range list {
		list[i].Grantor, list[i].Grantee = n.Of(e.Grantor), n.Of(e.Grantee)
	}
}

func (n RoleNames) fillContents(c *contents) {
	for _, kind := range objectKinds() {
		kind.nameRoles(c, n)
	}
	n.fillLookup(c)
	for i, group := range c.groups {
		c.groups[i].Owner = n.Of(group.Owner)
		n.fill(group.ACL)
	}
	for i, row := range c.defaults {
		c.defaults[i].Creator = n.Of(row.Creator)
		n.fill(row.ACL)
	}
	for i, row := range c.others {
		c.others[i].Owner = n.Of(row.Owner)
		n.fill(row.ACL)
	}
	for i, row := range c.owned {
		c.owned[i].Owner = n.Of(row.Owner)
	}
	for _, columns := range c.columns {
		for _, column := range columns {
			n.fill(column.ACL)
		}
	}
	for _, list := range c.scripted {
		n.fill(list)
	}
}
