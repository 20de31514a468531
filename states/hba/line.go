package hba

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Marker ends each line that pgpillar manages.
const Marker = " # managed by pgpillar"

// Cert is the method that needs TLS.
const Cert Method = "cert"

// Source is one entry of a role's connects_from.
type Source struct {
	// Address is a network in CIDR form.
	Address string `json:"address"`
	Method  Method `json:"method"`
	TLS     bool   `json:"tls"`
}

// DeclarableMethods check who the client is, and need no options.
func DeclarableMethods() []Method { return []Method{SCRAM, MD5, Cert, "gss", "sspi", "pam"} }

// Network reads an address or a network, and gives it in the form of Source.Address.
func Network(text string) (string, error) {
	network, err := netip.ParsePrefix(text)
	if ip, ipErr := netip.ParseAddr(text); ipErr == nil && ip.Zone() == "" {
		network, err = netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	switch {
	case err != nil:
		return "", errors.New("this is no IP address or network; write one such as 10.1.0.4 or 10.1.0.0/16, since host names and keywords are not supported")
	case network.Addr().Is4In6():
		return "", fmt.Errorf("%s is an IPv4 address in IPv6 form, which no IPv4 client matches; write it as IPv4", text)
	case network != network.Masked():
		return "", fmt.Errorf("%s has bits set after its prefix; write %s for the network, or %s for one host", text, network.Masked(), network.Addr())
	}
	return network.String(), nil
}

// Check refuses what a pillar may not declare.
func (s Source) Check() error {
	switch network, err := Network(s.Address); {
	case err != nil:
		return err
	case network != s.Address:
		return fmt.Errorf("%s must be written as %s", s.Address, network)
	case !slices.Contains(DeclarableMethods(), s.Method):
		return fmt.Errorf("the method cannot be %q", s.Method)
	case s.Method == Cert && !s.TLS:
		return errors.New("the method cert needs TLS; remove `tls: false`")
	}
	return nil
}

func (s Source) network() netip.Prefix {
	network, _ := netip.ParsePrefix(s.Address) // An invalid one overlaps nothing.
	return network
}

// Conflicts tells whether some client matches both, and gets another method from each. Their order then matters.
func (s Source) Conflicts(other Source) bool {
	return s.Method != other.Method && s.network().Overlaps(other.network())
}

// Compare puts the narrower first, so that it wins over a wider one.
func (s Source) Compare(other Source) int {
	a, b := s.network(), other.network()
	return cmp.Or(cmp.Compare(b.Bits(), a.Bits()), a.Addr().Compare(b.Addr()), trueFirst(s.TLS, other.TLS))
}

func trueFirst(a, b bool) int { return cmp.Compare(matchIf(b), matchIf(a)) }

// CheckName refuses a role whose name no line can hold.
func CheckName(role string) error {
	switch {
	case strings.HasPrefix(role, "/"):
		return errors.New("from PostgreSQL 16, pg_hba reads a name that starts with a slash as a regular expression; rename the role")
	case !utf8.ValidString(role) || strings.ContainsFunc(role, unicode.IsControl):
		return errors.New("pg_hba cannot hold a name with a line break or another control character; rename the role")
	}
	return nil
}

// Line is a line that pgpillar manages. It is for all databases, or else for physical replication.
type Line struct {
	Role        string `json:"role"`
	Group       bool   `json:"group,omitempty"`
	Replication bool   `json:"replication,omitempty"`
	Source
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// String gives the line without its marker.
func (l Line) String() string {
	kind, database, user := Host, "all", l.Role
	if l.TLS {
		kind = HostSSL
	}
	if l.Replication {
		database = "replication"
	}
	if !plainName.MatchString(user) || user == "all" {
		user = `"` + strings.ReplaceAll(user, `"`, `""`) + `"`
	}
	if l.Group {
		user = "+" + user // Inside the quotes, it would be part of a user's name.
	}
	return fmt.Sprintf("%s %s %s %s %s", kind, database, user, l.Address, l.Method)
}

// Compare puts users before groups, so that a user's own line wins.
func (l Line) Compare(other Line) int {
	return cmp.Or(trueFirst(other.Group, l.Group), cmp.Compare(l.Role, other.Role), trueFirst(other.Replication, l.Replication), l.Source.Compare(other.Source))
}

// lineOf tells whether the rule has the shape of a Line.
func lineOf(r Rule) (Line, bool) {
	if _, err := netip.ParsePrefix(r.Address); err != nil || r.Type != Host && r.Type != HostSSL || len(r.Databases) != 1 || len(r.Users) != 1 || len(r.Options) > 0 {
		return Line{}, false
	}
	database, user := r.Databases[0], r.Users[0]
	line := Line{Role: user.Text, Replication: database.is("replication"), Source: Source{r.Address, r.Method, r.Type == HostSSL}}
	if !user.Quoted {
		line.Role, line.Group = strings.CutPrefix(user.Text, "+")
	}
	return line, (line.Replication || database.is("all")) && !user.is("all") && line.Role != "" && CheckName(line.Role) == nil
}

// parseMarked reads a line of text that ends with the marker. One that was edited into another shape is no longer pgpillar's.
func parseMarked(text string) (Line, bool) {
	if !strings.HasSuffix(text, Marker) || strings.Contains(text, "\n") {
		return Line{}, false
	}
	rules := Parse("", text, 0, nil)
	if len(rules) != 1 {
		return Line{}, false
	}
	return lineOf(rules[0])
}
