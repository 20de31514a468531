package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/states"
)

// Differences says how the pillar differs from the current release, a line for each
// resource, and lists the teams that own those resources or had a hand in them.
func (in ReviewInput) Differences() (lines, teams []string) {
	before, after := in.Before.byAddress(), in.byAddress()
	if b := in.Before; b != nil && (b.Cluster.Env != in.Cluster.Env || b.Cluster.Mode != in.Cluster.Mode) {
		lines = append(lines, fmt.Sprintf("~ cluster: env %s, mode %s -> env %s, mode %s", b.Cluster.Env, b.Cluster.Mode, in.Cluster.Env, in.Cluster.Mode))
		teams = append(teams, "")
	}
	for _, resource := range in.Resources {
		old, was := before[resource.Address]
		if !was {
			lines = append(lines, fmt.Sprintf("+ %s: %s", resource.Address, resource.After))
		} else if keys := in.changedKeys(old, resource); keys != "" {
			lines, teams = append(lines, fmt.Sprintf("~ %s: %s", resource.Address, keys)), append(teams, in.teamsOf(in.Before, old)...)
		} else {
			continue
		}
		teams = append(teams, in.teamsOf(in.Candidate, resource)...)
	}
	if in.Before != nil {
		for _, old := range in.Before.Resources {
			if _, stays := after[old.Address]; !stays {
				lines, teams = append(lines, "- "+old.Address.String()), append(teams, in.teamsOf(in.Before, old)...)
			}
		}
	}
	return lines, states.Union(teams)
}

func (in ReviewInput) changedKeys(old, now compile.Resource) string {
	var changes []string
	if !bytes.Equal(old.After, now.After) {
		var from, to map[string]json.RawMessage
		_, _ = json.Unmarshal(old.After, &from), json.Unmarshal(now.After, &to) // They were encoded from structs.
		all := maps.Clone(from)
		maps.Copy(all, to)
		for _, key := range slices.Sorted(maps.Keys(all)) {
			if !bytes.Equal(from[key], to[key]) {
				changes = append(changes, fmt.Sprintf("%s %s -> %s", key, orNone(from[key]), orNone(to[key])))
			}
		}
	}
	if user := now.Address.Name; now.Address.Type == states.TypeUser && in.Before.Passwords[user].Text.Reveal() != in.Passwords[user].Text.Reveal() {
		changes = append(changes, "another secret")
	}
	return strings.Join(changes, "; ")
}

func orNone(value json.RawMessage) string {
	if value == nil {
		return "none"
	}
	return string(value)
}

// teamsOf has "" for a resource that belongs to no team. Where a rule lets one team's
// file touch another's resource or join its group, both have a say.
func (in ReviewInput) teamsOf(c *Candidate, resource compile.Resource) []string {
	f := in.Rules.Fleet
	teams := []string{f.Owner(resource.Address, c.Desired)}
	for _, source := range in.sources(resource) {
		if source.Team != "" {
			teams = append(teams, source.Team)
		}
	}
	if kind := resource.Address.Type; kind == states.TypeUser || kind == states.TypeGroup {
		for group := range c.Desired.Roles[resource.Address.Name].MemberOf {
			teams = append(teams, f.NameOwner(group))
		}
	}
	return teams
}
