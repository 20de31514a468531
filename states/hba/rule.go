// Package hba reads pg_hba.conf as PostgreSQL does, and says which line decides a connection. It asks no server.
// A Rule never holds a secret, so it may leave the node.
package hba

import (
	"slices"
	"strings"
)

// Type is the first field of a line.
type Type string

// The types of line.
const (
	Local        Type = "local"
	Host         Type = "host"
	HostSSL      Type = "hostssl"
	HostNoSSL    Type = "hostnossl"
	HostGSSEnc   Type = "hostgssenc"
	HostNoGSSEnc Type = "hostnogssenc"
)

// Method is how a client proves who it is.
type Method string

// The methods that have a meaning here. A Rule may have any other.
const (
	Reject   Method = "reject"
	Trust    Method = "trust"
	SCRAM    Method = "scram-sha-256"
	MD5      Method = "md5"
	Password Method = "password"
)

// TakesPassword tells whether the password that PostgreSQL stores for a role is what the method checks.
func (m Method) TakesPassword() bool { return m == SCRAM || m == MD5 || m == Password }

// Token is a database or a user. Quotes make a keyword such as all, or a leading +, an ordinary name.
type Token struct {
	Text   string `json:"text"`
	Quoted bool   `json:"quoted,omitempty"`
	// Regexp is true from PostgreSQL 16 for a token that starts with a slash.
	Regexp bool `json:"regexp,omitempty"`
}

func (t Token) is(keyword string) bool { return !t.Quoted && t.Text == keyword }

// String gives it as a line has it.
func (t Token) String() string {
	if group, isGroup := strings.CutPrefix(t.Text, "+"); isGroup && !t.Quoted && group != "" {
		return "+" + Token{Text: group}.String() // Inside the quotes, the plus would be part of a user's name.
	}
	if t.Quoted || t.Text == "" || strings.ContainsAny(t.Text, " \t\r,#\"") {
		return `"` + strings.ReplaceAll(t.Text, `"`, `""`) + `"`
	}
	return t.Text
}

// Rule is one line.
type Rule struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line"`
	// Fault says why the line cannot be read. The other fields are then empty, since any of them could be a misplaced password.
	Fault string `json:"fault,omitempty"`

	Type      Type    `json:"type,omitempty"`
	Databases []Token `json:"databases,omitempty"`
	Users     []Token `json:"users,omitempty"`
	// Address is a network in CIDR form, all, samehost, samenet, or what only the server can judge, such as a host name.
	Address string `json:"address,omitempty"`
	Method  Method `json:"method,omitempty"`
	// Options are name=value for those that cannot hold a secret, and only the name for the rest.
	Options []string `json:"options,omitempty"`
}

// String gives the line without its comment and its secrets.
func (r Rule) String() string {
	if r.Fault != "" {
		return "(" + r.Fault + ")"
	}
	list := func(tokens []Token) string {
		texts := make([]string, len(tokens))
		for i, token := range tokens {
			texts[i] = token.String()
		}
		return strings.Join(texts, ",")
	}
	fields := append([]string{string(r.Type), list(r.Databases), list(r.Users), r.Address, string(r.Method)}, r.Options...)
	return strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), " ")
}

// Rules are in the order in which the server tries them.
type Rules []Rule
