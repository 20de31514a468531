package builtin.naming

import data.builtin.lib

deny contains lib.about(rc, sprintf("the name does not match %s", [pattern])) if {
	some rc in lib.managed
	pattern := data.policies["builtin.naming"].params.patterns[rc.type]
	not regex.match(sprintf("^(?:%s)$", [pattern]), rc.name)
}
