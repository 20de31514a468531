// Package approval decides whether a change has the approvals that fleet.yaml
// asks for: who wrote it, which seats it needs, and who fills them.
package approval

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// NoTeam stands among a change's teams for the resources that belong to none.
const NoTeam = ""

// Board is the people who may approve.
type Board struct {
	Fleet *fleet.Fleet
	// Admins stand in where fleet.yaml lists no platform group, so that the rules can always be fixed.
	Admins []string
}

// Group lists an approver group's members.
func (b Board) Group(name string) []string {
	if members := b.Fleet.Approvers[name]; len(members) > 0 || name != fleet.Platform {
		return members
	}
	return b.Admins
}

// Vouchers lists who may say who wrote a commit. Since they then cannot approve it, a platform
// group of one could never change the rules. So the admins, who can issue any key anyway, may help it.
func (b Board) Vouchers() []string {
	platform := sortedSet(slices.Clone(b.Group(fleet.Platform)))
	if len(platform) == 1 {
		return sortedSet(append(platform, b.Admins...))
	}
	return platform
}

// Change is what there is to approve.
type Change struct {
	// Needs is an environment's approvals.
	Needs []string
	// Teams own what changes.
	Teams []string
	// Commits made the change.
	Commits []Commit
	// Approvers have approved all of it.
	Approvers []string
}

type seat struct {
	protocol.Seat
	// teams is set for a champion's seat.
	teams []string
}

// Decide fills each seat with someone who approved the whole change, or else each commit that the seat concerns.
func (b Board) Decide(change Change) *protocol.Approval {
	decision := &protocol.Approval{Authors: []string{}}
	var barred []string
	for _, commit := range change.Commits {
		decision.Authors, barred = append(decision.Authors, commit.Authors...), append(barred, commit.Suspects...)
		decision.Ignored = sortedSet(append(decision.Ignored, commit.Ignored...))
		if commit.Unattributed != "" {
			decision.Unattributed = append(decision.Unattributed, protocol.Unattributed{Commit: commit.ID, Why: commit.Unattributed})
		}
	}
	decision.Authors = sortedSet(decision.Authors)
	seats := b.seats(change, slices.Concat(decision.Authors, barred))

	commits := change.Commits
	if len(commits) == 0 {
		commits = []Commit{{}}
	}
	open := make([]bool, len(seats))
	for _, commit := range commits {
		// A seat that no commit accounts for, as for a drop that is planned anew, concerns them all.
		concerned := slices.Clone(seats)
		for i, s := range seats {
			if !s.concerns(commit) && slices.ContainsFunc(commits, s.concerns) {
				concerned[i].Eligible = nil
			}
		}
		for i, person := range match(concerned, slices.Concat(change.Approvers, commit.Approvers)) {
			if person != "" {
				seats[i].FilledBy = append(seats[i].FilledBy, person)
			} else if concerned[i].Eligible != nil {
				open[i] = true
			}
		}
	}
	for i, s := range seats {
		if s.FilledBy = sortedSet(s.FilledBy); open[i] {
			s.FilledBy = nil
		}
		decision.Seats = append(decision.Seats, s.Seat)
	}
	return decision
}

func (s seat) concerns(commit Commit) bool {
	return s.teams == nil || commit.Teams == nil || slices.ContainsFunc(s.teams, func(team string) bool { return slices.Contains(commit.Teams, team) })
}

// seats gives the groups' seats first, so that someone who is also a champion is not taken from the one seat that only they can fill.
func (b Board) seats(change Change, barred []string) (seats []seat) {
	var everyone []string
	newSeat := func(name string, people, teams []string) seat {
		eligible := slices.DeleteFunc(append([]string{}, people...), func(person string) bool { return slices.Contains(barred, person) })
		everyone = append(everyone, eligible...)
		return seat{protocol.Seat{Name: name, Eligible: sortedSet(eligible)}, teams}
	}
	for _, group := range change.Needs {
		if group != fleet.Champion {
			seats = append(seats, newSeat(group, b.Group(group), nil))
		}
	}
	if !slices.Contains(change.Needs, fleet.Champion) {
		return seats
	}
	teams := sortedSet(slices.Clone(change.Teams))
	if len(teams) == 0 {
		teams = []string{NoTeam}
	}
	var unchampioned []string
	for _, team := range teams {
		with := append(slices.Clip(seats), newSeat("champion of "+team, b.Fleet.Teams[team].Champions, []string{team}))
		if match(with, everyone)[len(seats)] != "" {
			seats = with
		} else {
			unchampioned = append(unchampioned, team)
		}
	}
	if unchampioned != nil {
		name := "platform as champion"
		if named := slices.DeleteFunc(slices.Clone(unchampioned), func(team string) bool { return team == NoTeam }); len(named) > 0 {
			name += " of " + strings.Join(named, " and ")
		}
		seats = append(seats, newSeat(name, b.Group(fleet.Platform), unchampioned))
	}
	return seats
}

// match seats as many of the people as can be, one to a seat, and favours the earlier seats.
func match(seats []seat, people []string) []string {
	taken := make([]string, len(seats))
	var fill func(i int, tried map[string]bool) bool
	fill = func(i int, tried map[string]bool) bool {
		for _, person := range seats[i].Eligible {
			if tried[person] || !slices.Contains(people, person) {
				continue
			}
			tried[person] = true
			if other := slices.Index(taken, person); other < 0 || fill(other, tried) {
				taken[i] = person
				return true
			}
		}
		return false
	}
	for i := range seats {
		fill(i, map[string]bool{})
	}
	return taken
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
