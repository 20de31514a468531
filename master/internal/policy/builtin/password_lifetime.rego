package builtin.password_lifetime

import data.builtin.lib

days := data.policies["builtin.password_lifetime"].params.days

# Both are in UTC, and as text they also compare past the year 2262.
ends_in_time(user) if user.valid_until <= time.format([time.add_date(time.now_ns(), 0, 0, days), "UTC"])

ends_in_time(user) if user.password.rotate_every <= days * 86400

deny contains lib.about(rc, sprintf("a password needs a valid_until that is at most %d days away", [days])) if {
	some rc in lib.present
	rc.change.after.password.kind != "none"
	not ends_in_time(rc.change.after)
}
