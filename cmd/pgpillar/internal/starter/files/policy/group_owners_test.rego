# Run these with `pgpillar policy test`.
package group_owners_test

import data.group_owners

shop_owned_by(owner) := {"resource_changes": [
	{"address": "user.shop_app", "type": "user", "name": "shop_app", "change": {"after": {}}},
	{"address": "group.shop_owner", "type": "group", "name": "shop_owner", "change": {"after": {}}},
	{"address": "database.shop", "type": "database", "name": "shop", "change": {"after": {"owner": owner}}},
]}

test_a_group_may_own_a_database if {
	count(group_owners.deny) == 0 with input as shop_owned_by("shop_owner")
}

test_a_user_may_not if {
	some denial in group_owners.deny with input as shop_owned_by("shop_app")
	denial.address == "database.shop"
}

test_in_dev_anyone_may if {
	count(group_owners.deny) == 0 with input as shop_owned_by("shop_app") with input.cluster.env as "dev"
}
