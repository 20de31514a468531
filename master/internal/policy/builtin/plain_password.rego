package builtin.plain_password

import data.builtin.lib

deny contains lib.about(rc, message) if {
	some rc in lib.present
	rc.change.after.password.kind == "plain"
	message := sprintf("a plain-text password is not allowed in env %q; use `pgpillar secret encrypt` or Vault", [input.cluster.env])
}
