package hba

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
)

// Side is a login under some rules.
type Side struct {
	Rules Rules
	Login Login
}

// Difference is a connection that two sides decide differently.
type Difference struct {
	Route Route
	// Host is the address field that the client is taken to match, if that is no network, such as a host name.
	Host          string
	Before, After Decision
}

// Compare tries one connection of every kind that the rules can tell apart, to some databases and for physical replication.
// It yields each that before may admit, and for which keeps is false.
func Compare(before, after Side, databases []string, keeps func(before, after Decision) bool) iter.Seq[Difference] {
	return func(yield func(Difference) bool) {
		before.Rules, after.Rules = before.concerning(), after.concerning()
		all := slices.Concat(before.Rules, after.Rules)
		hosts := all.hosts()
		for route := range all.routes(databases) {
			for _, host := range hosts {
				other := onlyHost(host)
				was, is := before.Rules.decide(before.Login, route, other), after.Rules.decide(after.Login, route, other)
				if was.Verdict != Refused && !keeps(was, is) && !yield(Difference{route, host, was, is}) {
					return
				}
			}
		}
	}
}

// concerning leaves out the lines of other users, so that the work does not grow with their number.
func (s Side) concerning() Rules {
	return slices.DeleteFunc(slices.Clone(s.Rules), func(r Rule) bool { return r.Fault == "" && r.matchUser(s.Login) == no })
}

// hosts lists "", which stands for none, and the address fields that are no network.
func (rules Rules) hosts() []string {
	hosts := []string{""}
	for _, rule := range rules {
		if _, err := netip.ParsePrefix(rule.Address); err != nil && rule.Address != "all" && !slices.Contains(hosts, rule.Address) {
			hosts = append(hosts, rule.Address)
		}
	}
	return hosts
}

// onlyHost is a client that matches this one of the address fields that are no network.
func onlyHost(host string) func(address string) match {
	return func(address string) match { return matchIf(address == host) }
}

func (rules Rules) routes(databases []string) iter.Seq[Route] {
	return func(yield func(Route) bool) {
		targets := []Route{{Physical: true}}
		for _, database := range databases {
			targets = append(targets, Route{Database: database})
		}
		edges := rules.edges()
		for _, route := range targets {
			if !yield(route) {
				return
			}
			for _, from := range edges {
				for _, kind := range []Route{{TLS: true}, {}, {GSS: true}} {
					route.From, route.TLS, route.GSS = from, kind.TLS, kind.GSS
					if !yield(route) {
						return
					}
				}
			}
		}
	}
}

// edges has the first address of each stretch in which every network either holds all addresses or none.
func (rules Rules) edges() []netip.Addr {
	edges := []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	for _, rule := range rules {
		if network, err := netip.ParsePrefix(rule.Address); err == nil {
			last := network.Addr().AsSlice()
			for bit := network.Bits(); bit < len(last)*8; bit++ {
				last[bit/8] |= 0x80 >> (bit % 8)
			}
			end, _ := netip.AddrFromSlice(last) // It has the length of an address.
			edges = append(edges, network.Addr(), cmp.Or(end.Next(), network.Addr()))
		}
	}
	slices.SortFunc(edges, netip.Addr.Compare)
	return slices.Compact(edges)
}
