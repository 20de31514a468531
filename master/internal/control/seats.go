package control

import (
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// examineSeats looks for approvers who have no way to approve, and for seats that stay empty as a result.
func (c *Controller) examineSeats(rules *release.Rules) (checks checkup.List) {
	if rules == nil || !rules.Fleet.NeedsApprovals() {
		return nil
	}
	able := func(person string) bool {
		_, enrolled := c.Store.Enrolments.Get(mtls.Identity{Kind: mtls.Operator, Name: person}.String())
		return enrolled || c.Forge != nil && rules.Fleet.People[person].Logins[c.Forge.Kind()] != ""
	}
	for _, approver := range rules.Fleet.NeededApprovers() {
		if !able(approver.Name) {
			checks.Warn("approvers", approver.Warning("%q has no operator's key, and no account on a forge that the master asks", approver.Name).Error(),
				"correct the name, run `pgpillar key issue operator/NAME`, or give the account under people")
		}
	}
	for _, vacancy := range c.board(rules).Vacancies(able) {
		checks.Warn("approvers", vacancy, "add someone to the group in fleet.yaml, or give its members a key")
	}
	if len(checks) == 0 {
		checks.Pass("approvers", "every seat can be filled")
	}
	return checks
}
