package approval

import (
	"encoding/json"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

// These keep the credits of a release within one record of the store.
const (
	maxCredited    = 5000
	maxCreditBytes = 512 << 10
)

// Credits says which commit changed which resource. A statement can also be planned for a role that a changed resource names,
// as when a deleted grant is revoked. Such a role gets the same credit, unless it has one of its own.
func Credits(proposals []*Proposal) (credits bundle.Credits) {
	type place struct {
		proposal *Proposal
		commit   int
	}
	credited, index, total := map[states.Address]bool{}, map[place]int{}, 0
	add := func(at place, address states.Address) {
		if _, known := index[at]; !known {
			change, _ := at.proposal.Record()
			index[at] = len(credits)
			credits = append(credits, bundle.Credit{Team: change.Team, Commit: at.proposal.Commits[at.commit], Approvers: change.Approvers, Reasons: change.Reasons, Partial: at.proposal.rest != nil})
		}
		if credit := &credits[index[at]]; !credited[address] {
			credited[address], credit.Addresses, total = true, append(credit.Addresses, address.String()), total+1
		}
	}
	for _, related := range []bool{false, true} {
		for _, p := range proposals {
			for _, address := range p.Addresses {
				commit, traced := p.Origins[address]
				switch {
				case traced && !related:
					add(place{p, commit}, address)
				case traced:
					for _, role := range p.diff.RolesNamed(address) {
						add(place{p, commit}, role)
					}
				}
			}
		}
	}
	return shorten(credits, total)
}

// shorten lets the largest credit stand for all the rest. If that is not enough, it gives none rather than a wrong one.
func shorten(credits bundle.Credits, addresses int) bundle.Credits {
	if addresses > maxCredited {
		slices.SortStableFunc(credits, func(a, b bundle.Credit) int { return len(b.Addresses) - len(a.Addresses) })
		credits[0].Addresses = nil
	}
	if text, err := json.Marshal(credits); err != nil || len(text) > maxCreditBytes {
		return nil
	}
	return credits
}
