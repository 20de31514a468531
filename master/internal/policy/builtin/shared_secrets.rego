package builtin.shared_secrets

import data.builtin.lib

deny contains lib.about(rc, sprintf("its secret is shared with env %q; give each environment its own", [env])) if {
	some rc in lib.present
	some env in rc.secret_shared_with
}

deny contains lib.about(rc, sprintf("its secret is shared with a user of %s; give each team its own", [lib.whose(team)])) if {
	some rc in lib.present
	some team in rc.secret_shared_with_teams
}
