# An example policy. An owner can drop what it owns, so no role that logs in should be one.
package group_owners

users contains resource.name if {
	some resource in input.resource_changes
	resource.type == "user"
}

deny contains {"msg": msg, "address": resource.address} if {
	not input.cluster.env == "dev"
	some resource in input.resource_changes
	resource.type in {"database", "schema"}
	owner := resource.change.after.owner
	owner in users
	msg := sprintf("its owner %q is a user; make a group the owner", [owner])
}
