package builtin.role_attributes

import data.builtin.lib

deny contains lib.about(rc, sprintf("it has %s", [attribute])) if {
	some rc in lib.roles
	some attribute in lib.attributes
	rc.change.after[attribute] == true
}
