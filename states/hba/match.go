package hba

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Login is a role, with every role that it is a member of, however indirectly and whether or not it inherits.
type Login struct {
	Name   string
	Groups map[string]bool
}

func (l Login) in(role string) bool { return role == l.Name || l.Groups[role] }

// Route is all of a connection but its user.
type Route struct {
	Database string
	// Physical is a standby's or a base backup's connection, which names no database.
	Physical bool
	// From is the zero address for a Unix socket.
	From     netip.Addr
	TLS, GSS bool
}

// Verdict says whether a client gets to try a method. The method may still refuse it.
type Verdict string

// The verdicts.
const (
	Admitted Verdict = "admitted"
	Refused  Verdict = "refused"
	Unknown  Verdict = "unknown"
)

// Decision names the first line that matches or, if it is Unknown, that may match. Rule is nil if no line does.
type Decision struct {
	Verdict Verdict
	Rule    *Rule
}

// match is ordered, so that min is "and" and max is "or".
type match int

const (
	no match = iota
	maybe
	yes
)

func matchIf(holds bool) match {
	if holds {
		return yes
	}
	return no
}

// Decide takes the server's own addresses with their networks, for samehost and samenet. They are nil if they are not known.
func (rules Rules) Decide(login Login, route Route, interfaces []netip.Prefix) Decision {
	return rules.decide(login, route, func(address string) match { return matchOwn(address, route.From, interfaces) })
}

// decide asks other about an address that is no network.
func (rules Rules) decide(login Login, route Route, other func(address string) match) Decision {
	for i, rule := range rules {
		switch how := min(rule.matchLogin(login, route), rule.matchRoute(route, other)); {
		case rule.Fault != "", how == maybe:
			return Decision{Unknown, &rules[i]}
		case how == yes && rule.Method == Reject:
			return Decision{Refused, &rules[i]}
		case how == yes:
			return Decision{Admitted, &rules[i]}
		}
	}
	return Decision{Verdict: Refused}
}

func matchOwn(address string, from netip.Addr, interfaces []netip.Prefix) match {
	if interfaces == nil || address != "samehost" && address != "samenet" {
		return maybe
	}
	return matchIf(slices.ContainsFunc(interfaces, func(own netip.Prefix) bool {
		return own.Addr() == from || address == "samenet" && own.Contains(from)
	}))
}

func (r Rule) matchRoute(route Route, other func(address string) match) match {
	switch {
	case r.Type == Local || !route.From.IsValid():
		return matchIf(r.Type == Local && !route.From.IsValid())
	case r.Type == HostSSL && !route.TLS, r.Type == HostNoSSL && route.TLS, r.Type == HostGSSEnc && !route.GSS, r.Type == HostNoGSSEnc && route.GSS:
		return no
	case r.Address == "all":
		return yes
	}
	if network, err := netip.ParsePrefix(r.Address); err == nil {
		return matchIf(network.Contains(route.From))
	}
	return other(r.Address)
}

func (r Rule) matchLogin(login Login, route Route) match {
	database := no
	for _, token := range r.Databases {
		database = max(database, token.matchDatabase(login, route))
	}
	return min(r.matchUser(login), database)
}

func (r Rule) matchUser(login Login) (user match) {
	for _, token := range r.Users {
		if group, isGroup := strings.CutPrefix(token.Text, "+"); isGroup && !token.Quoted {
			user = max(user, matchIf(login.in(group)))
		} else {
			user = max(user, token.matchName(login.Name))
		}
	}
	return user
}

func (t Token) matchDatabase(login Login, route Route) match {
	switch {
	case route.Physical || t.is("replication"):
		return matchIf(route.Physical && t.is("replication"))
	case t.is("sameuser"):
		return matchIf(route.Database == login.Name)
	case t.is("samerole"), t.is("samegroup"):
		return matchIf(login.in(route.Database))
	}
	return t.matchName(route.Database)
}

// portableRegexp has only what PostgreSQL and Go read alike.
var portableRegexp = regexp.MustCompile(`^(?:[\w^$.*+?|()@ -]|\\[dw.$-]|\[\^?[\w.-]+\]|\{\d+(?:,\d*)?\})*$`)

func (t Token) matchName(name string) match {
	if !t.Regexp {
		return matchIf(t.is("all") || t.Text == name)
	}
	// Classes such as \w depend on the locale outside ASCII.
	plain := !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' })
	matched, err := regexp.MatchString(t.Text[1:], name)
	if err != nil || !plain || !portableRegexp.MatchString(t.Text[1:]) || strings.Contains(t.Text, "(?") {
		return maybe
	}
	return matchIf(matched)
}
