package hba

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// Server is one server's rules, with what only the server knows about them.
type Server struct {
	// File is hba_file, and Version is server_version_num.
	File    string `json:"file,omitempty"`
	Version int    `json:"version"`
	Rules   Rules  `json:"rules,omitempty"`
	// Text is the file itself. It can hold a password, and stays on the node.
	Text secret.Text `json:"-"`
	// Invalid are those of the Rules that the server would not load.
	Invalid Rules `json:"invalid,omitempty"`
	// Changed names a file that is newer than the last reload.
	Changed string `json:"changed,omitempty"`
	// Unread says why there are no Rules. Denied is true if that is because the administrator may not read them.
	Unread string `json:"unread,omitempty"`
	Denied bool   `json:"denied,omitempty"`

	SSL bool `json:"ssl"`
	// NoCA is true if ssl_ca_file is empty, so that no client's certificate can be checked.
	NoCA bool `json:"no_ca,omitempty"`
	// Interfaces are the server's own addresses with their networks, or nil if they are not known.
	Interfaces []netip.Prefix `json:"interfaces,omitempty"`
}

// Doubt says why the rules that the server runs with are not known. It is empty if they are Rules.
func (s Server) Doubt() string {
	switch {
	case s.Unread != "":
		return s.Unread
	case len(s.Invalid) > 0:
		return fmt.Sprintf("%s is invalid (%s), so the server runs with older rules", s.Invalid[0].Place(), s.Invalid[0].Fault)
	case len(s.Rules) == 0:
		return s.File + " has no rules, so the server runs with older ones"
	case s.Changed != "":
		return s.Changed + " has changed since the server loaded it; run SELECT pg_reload_conf()"
	}
	return ""
}

// CannotServe says why no client can log in through a line, and what to do. It is empty if one can.
func (s Server) CannotServe(source Source) string {
	switch {
	case source.TLS && !s.SSL:
		return "ssl is off; turn it on, or declare `tls: false`"
	case source.Method == Cert && s.NoCA:
		return "ssl_ca_file is not set; set it, or declare another method"
	}
	return ""
}

// NeedsCertificate tells whether the server checks the client's certificate under this line.
func (r Rule) NeedsCertificate() bool {
	return r.Method == Cert || slices.ContainsFunc(r.Options, func(option string) bool { return strings.HasPrefix(option, "clientcert=") })
}

// Place is FILE:LINE.
func (r Rule) Place() string { return fmt.Sprintf("%s:%d", r.File, r.Line) }
