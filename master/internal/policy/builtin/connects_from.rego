package builtin.connects_from

import data.builtin.lib

declaring := {name: rc.change.after.connects_from | some name, rc in lib.roles}

deny contains lib.about(lib.roles[name], sprintf("it may connect from %s without TLS", [source.address])) if {
	some name, sources in declaring
	some source in sources
	not source.tls
}

groups := {name: object.get(rc.change.after, "member_of", []) | some name, rc in lib.roles}

# The lines of a role's groups apply to it too.
sources_of(name) := {source.address |
	some role in graph.reachable(groups, {name})
	some source in declaring[role]
}

families := {"0.0.0.0/0": ".", "::/0": ":"}

covers(addresses, everywhere) if everywhere in net.cidr_merge({address |
	some address in addresses
	contains(address, families[everywhere])
})

# A member is not blamed for what one of its groups does alone.
deny contains lib.about(rc, sprintf("it may connect from every address (%s); name its networks", [everywhere])) if {
	count(declaring) > 0
	some name, rc in lib.roles
	some everywhere, _ in families
	covers(sources_of(name), everywhere)
	every group in groups[name] { not covers(sources_of(group), everywhere) }
}
