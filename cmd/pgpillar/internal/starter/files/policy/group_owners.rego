# An example policy. An owner can drop what it owns, so a role that can log in should not be an owner.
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
