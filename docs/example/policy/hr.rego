# Only the HR team's own logins may gain anything in its database.
package hr

deny contains sprintf("%s would gain %s in database hr", [change.role, concat(", ", change.privileges)]) if {
	some change in input.access_changes
	change.action == "gains"
	change.database == "hr"
	not startswith(change.role, "hr_")
}
