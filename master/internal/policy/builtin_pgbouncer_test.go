package policy_test

import "testing"

func TestTheAuthUserIsThePlatformsAlone(t *testing.T) {
	t.Parallel()
	platform := func(keys string) string { return "\n-- common.sls --\npgpillar: {" + keys + "}\n" }
	pooled := platform("users: {auth: }, pgbouncer: {auth_user: auth}")
	expect(t, teamFleet, "dev", map[string]string{
		"pgpillar: {databases: {shop: }}" + pooled:                                   "",
		"pgpillar: {pgbouncer: {auth_user: auth}}" + platform("users: {auth: }"):     "pgbouncer pgbouncer.auth_user",
		"pgpillar: {pgbouncer: {auth_user: auth}}" + pooled:                          "pgbouncer pgbouncer.auth_user",
		"pgpillar: {users: {shop_a: }}" + platform("pgbouncer: {auth_user: shop_a}"): "pgbouncer user.shop_a",
		"pgpillar: {databases: {shop: {owner: auth}}}" + pooled:                      "pgbouncer database.shop",
		"pgpillar: {users: {shop_a: {member_of: auth}}}" + pooled:                    "team_access user.shop_a",
		"pgpillar: {users: {auth: {password: {generate: true}}}}" + pooled:           "team_access user.auth; team_names user.auth",
	})
	expect(t, plainFleet+"-- app.sls --\n", "prod", map[string]string{
		"pgpillar: {users: {auth: , kim: {member_of: g}}, groups: {g: {member_of: auth}}, pgbouncer: {auth_user: auth}}": "role_memberships group.g; role_memberships user.kim",
	})
}
