package builtin.team_conflicts

import data.builtin.lib

deny contains lib.about(rc, sprintf("more than one team defines it: %s", [concat(", ", teams)])) if {
	some rc in input.resource_changes
	count(rc.sources) > 1
	teams := {source.team | some source in rc.sources; not lib.only_holds_schemas(rc, source)}
	count(teams) > 1
}
