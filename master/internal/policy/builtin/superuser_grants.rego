package builtin.superuser_grants

import data.builtin.lib
import data.builtin.superuser

deny contains lib.about(rc, sprintf("it gives %s, which counts as a superuser's right", [right])) if {
	some [rc, right] in superuser.grants
}
