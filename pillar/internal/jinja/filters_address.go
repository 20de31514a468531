package jinja

import (
	"net/netip"
	"slices"
	"strings"
)

func addressFilter(name string) function {
	switch name {
	case "is_ip", "is_ipv4", "is_ipv6":
		return func(c *call) Value {
			v := c.subject()
			return Bool(c.addressWith(v, name, c.addressOptions()) != nil)
		}
	case "ipaddr", "ipv4", "ipv6":
		return func(c *call) Value { return c.addresses(name) }
	case "ipwrap":
		return ipwrapFilter
	}
	return nil
}

type address struct {
	netip.Addr
	// text is how Python prints it, with the prefix length if it has one.
	text string
}

// address reads v as Python's ip_interface does. It is not valid if v is no address.
func (c *call) address(v Value) address {
	if _, isInteger := integer(c.defined(v)); isInteger {
		c.refuse("%s on a number", c.name)
	}
	s, _ := v.(String)
	c.step(10)
	host, mask, hasMask := strings.Cut(c.inspect(s), "/")
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return address{}
	}
	a := address{ip, ip.String()}
	if hasMask {
		prefix, err := netip.ParsePrefix(string(s))
		if err != nil && (!isDigits(mask) || mask[0] == '0' || ip.Zone() != "") {
			c.refuse("an address with anything but a prefix length after its slash")
		} else if err != nil {
			return address{}
		}
		a.text = prefix.String()
	}
	if ip.Is4In6() {
		// Python's versions differ on how these print and on what is private.
		c.refuse("an IPv4 address mapped to IPv6")
	}
	c.allocateText(len(a.text))
	return a
}

// addressOptions takes an argument such as "private, loopback".
func (c *call) addressOptions() (tests []func(netip.Addr) bool) {
	options := orElse(c.nullable("options"), String(""))
	for option := range strings.SplitSeq(c.asText(options, "options"), ",") {
		c.allocateItems(1)
		switch option = strings.TrimSpace(option); option {
		case "":
		case "private":
			tests = append(tests, c.isPrivate)
		case "public", "global":
			tests = append(tests, func(ip netip.Addr) bool { return !c.isPrivate(ip) })
		case "loopback", "lo":
			tests = append(tests, netip.Addr.IsLoopback)
		case "link-local", "link_local", "linklocal", "ll":
			tests = append(tests, netip.Addr.IsLinkLocalUnicast)
		case "multicast":
			tests = append(tests, netip.Addr.IsMulticast)
		default:
			c.refuse("an option of %s other than private, public, loopback, link-local and multicast", c.name)
		}
	}
	return tests
}

// isPrivate has Python's sense, which takes in the ranges for documentation and tests.
func (c *call) isPrivate(ip netip.Addr) bool {
	c.step(20)
	within := func(network string) bool { return netip.MustParsePrefix(network).Contains(ip.WithZone("")) }
	if slices.ContainsFunc([]string{"192.0.0.0/24", "64:ff9b:1::/48", "2001::/23", "2002::/16", "3fff::/20"}, within) {
		c.refuse("asking whether an address is private where Python's versions disagree, as in 192.0.0.0/24 and 2002::/16,")
	}
	return ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast() || slices.ContainsFunc([]string{
		"0.0.0.0/8", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "::/128", "100::/64", "2001:db8::/32",
	}, within)
}

// addressWith returns v as Python prints it, or nil unless it is an address that
// passes the tests and is of the version that the filter's name ends in.
func (c *call) addressWith(v Value, filter string, tests []func(netip.Addr) bool) Value {
	a := c.address(v)
	if !a.IsValid() || strings.HasSuffix(filter, choose(a.Is4(), "6", "4")) {
		return nil
	}
	c.step(len(tests))
	if slices.ContainsFunc(tests, func(test func(netip.Addr) bool) bool { return !test(a.Addr) }) {
		return nil
	}
	return String(a.text)
}

// addresses keeps those of a list, with IPv4 first. Of a string it gives the address or none.
func (c *call) addresses(filter string) Value {
	v, tests := c.defined(c.subject()), c.addressOptions()
	switch v.(type) {
	case String:
		return orElse(c.addressWith(v, filter, tests), None{})
	case None:
		return v
	}
	items, ok := sequenceItems(v)
	if !ok {
		c.mustBe(v, "value", "a string or a list")
	}
	var kept []Value
	for _, version := range choose(filter == "ipaddr", []string{"ipv4", "ipv6"}, []string{filter}) {
		for _, item := range items {
			if found := c.addressWith(item, version, tests); found != nil {
				kept = c.push(kept, found)
			}
		}
	}
	return &List{kept}
}

// ipwrapFilter puts brackets around IPv6 addresses, and leaves the rest as it is.
func ipwrapFilter(c *call) Value {
	wrap := func(v Value) Value {
		a := c.address(v)
		if !a.Is6() {
			return v
		}
		if strings.Contains(a.text, "/") {
			c.refuse("%s on an IPv6 address with a prefix length", c.name)
		}
		return String("[" + a.text + "]")
	}
	v := c.subject()
	items, ok := sequenceItems(v)
	if !ok {
		return wrap(v)
	}
	var wrapped []Value
	for _, item := range items {
		wrapped = c.push(wrapped, wrap(item))
	}
	return &List{wrapped}
}
