package builtin.drops

import data.builtin.lib

deny contains lib.about(rc, "it is to be dropped") if {
	some rc in input.resource_changes
	rc.change.after.ensure == "absent"
	some action in rc.change.actions
	action in {"delete", "unknown"}
}
