package reconcile

import (
	"testing"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestTheOldNameStaysUntilTheRenameIsApproved(t *testing.T) {
	runCompany(t, ", revocations: []", func(t *testing.T, c company) {
		c.push("hr.sls", "pgpillar: {users: {hr_new: {renamed_from: hr_app}}}", "shop.sls", "pgpillar: {}")
		c.wantUsers(c.primary, "crm_app", "hr_app")
		c.approve("hr", "hr_lead", "sam")
		c.wantUsers(c.primary, "crm_app", "hr_new")

		t.Log("Deleting the line is no more than a removal.")
		c.push("hr.sls", users("hr_new"))
		if changes := c.r.Status("a").Changes; len(changes) > 0 {
			t.Errorf("these wait: %+v", changes)
		}
	})
}

func TestARenameBetweenTeamsNeedsBothOnce(t *testing.T) {
	runCompany(t, "", func(t *testing.T, c company) {
		const handover = "pgpillar: {users: {shop_app: , shop_new: {renamed_from: hr_app}}}"
		c.push("hr.sls", "pgpillar: {}", "shop.sls", handover)
		c.wantChange("shop", protocol.StateBlocked, "role hr_app, which belongs to team hr")
		c.wantUsers(c.primary, "crm_app", "hr_app", "shop_app")

		t.Log("The platform hands over a role that is only on the server.")
		const legacy = "pgpillar: {users: {shop_old: {renamed_from: legacy}}}"
		c.push("hr.sls", users("hr_app"), "shop.sls", users("shop_app", "shop_old"), "top.sls", "base: {'*': [shop, hr, crm, common]}", "common.sls", legacy)
		c.approve("shop", "shop_lead", "sam")
		c.wantChange("shop", protocol.StateWaiting, "platform")
		c.approve("shop", "pat")
		c.wantUsers(c.primary, "crm_app", "hr_app", "shop_app", "shop_old")

		t.Log("The line that stays asks no more of the platform.")
		c.push("shop.sls", "pgpillar: {users: {shop_app: , shop_old: {connection_limit: 5}}}")
		c.approve("shop", "shop_lead", "sam")
		if changes := c.r.Status("a").Changes; len(changes) > 0 {
			t.Errorf("these wait: %+v", changes)
		}
	})
}

func TestAnotherTeamsGrantGoesWithTheRename(t *testing.T) {
	runCompany(t, ", revocations: []", func(_ *testing.T, c company) {
		grantTo := func(user string) string {
			return "pgpillar: {users: {hr_app: }, databases: {hr: }, grants: {" + user + ": {to: " + user + ", database: hr, schemas: s, access: read}}}"
		}
		c.push("hr.sls", grantTo("shop_app"))
		c.approve("hr", "hr_lead", "sam")
		c.push("hr.sls", grantTo("shop_new"), "shop.sls", "pgpillar: {users: {shop_new: {renamed_from: shop_app}}}")
		c.approve("shop", "shop_lead", "sam")
		c.wantChange("shop", protocol.StateWaiting, "together with the change by team hr")
		c.wantUsers(c.primary, "crm_app", "hr_app", "shop_app")
		c.approve("hr", "hr_lead", "sam")
		c.wantUsers(c.primary, "crm_app", "hr_app", "shop_new")
	})
}
