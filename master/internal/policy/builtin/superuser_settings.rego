package builtin.superuser_settings

import data.builtin.lib
import data.builtin.superuser

refusal(rc, name) := lib.about(rc, sprintf("only a superuser may set %s", [name]))

deny contains refusal(rc, name) if {
	some rc in lib.present
	some name, _ in rc.change.after.settings
	superuser.setting(name)
}

deny contains refusal(rc, name) if {
	some rc in lib.present
	some name, _ in rc.change.after.settings_in[_]
	superuser.setting(name)
}
