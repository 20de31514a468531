package policy_test

import "testing"

func TestConnectingFromEverywhereOrWithoutTLSIsDenied(t *testing.T) {
	t.Parallel()
	const app, denied = plainFleet + "-- app.sls --\npgpillar:\n  users: {a: {connects_from: ", "connects_from user.a"
	cases := map[string]string{
		"[10.0.0.0/8, 0.0.0.0/1, '::/1']}}": "",
		"0.0.0.0/0}}":                       denied,
		"'::/0'}}":                          denied,
		"[0.0.0.0/1, 128.0.0.0/2, 192.0.0.0/2, '::1']}}": denied,
		"['::/1', '8000::/1', 10.0.0.1]}}":               denied,
		"{address: 10.0.0.1, tls: false}}}":              denied,

		"0.0.0.0/1}}\n  groups: {g: {members: a, connects_from: 128.0.0.0/1}}": denied,
		"10.0.0.1}}\n  groups: {g: {members: a, connects_from: 0.0.0.0/0}}":    "connects_from group.g",
	}
	expect(t, app, "prod", cases)
	expect(t, app, "dev", map[string]string{"{address: 0.0.0.0/0, tls: false}}}": ""})
}

func TestATeamsLinesAdmitOnlyItsOwnRoles(t *testing.T) {
	t.Parallel()
	expect(t, teamFleet, "dev", map[string]string{
		"pgpillar: {apps: {shop: {password: false, connects_from: 10.0.0.1}}}":                                        "",
		"pgpillar: {groups: {shop_ro: {members: hr_app}}}":                                                            "",
		"pgpillar: {groups: {shop_ro: {connects_from: 10.0.0.1, members: shop_in}, shop_in: {members: hr_app}}}":      "team_access group.shop_ro",
		"pgpillar: {users: {shop_app: }}\n-- common.sls --\npgpillar: {users: {shop_app: {connects_from: 10.0.0.1}}}": "team_access user.shop_app",
	})
}
