package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

// renamed gives the users that take over the generated password of their old name. That password must be in service
// on this cluster, so renamed_from reaches neither a retired password nor any other secret. Once released, none is left.
func (h History) renamed(c *Candidate) map[string]secrets.Rename {
	all := map[string]secrets.Rename{}
	for user, ref := range c.Passwords {
		old := c.Desired.Roles[user].RenamedFrom
		place, inUse := h.Generated[old]
		if _, hasOwn := h.Generated[user]; !inUse || hasOwn || ref.Kind != pillar.SecretGenerate {
			continue
		}
		pathOf := func(name, place string) string {
			return strings.Trim(pillar.Secret{Kind: pillar.SecretGenerate, Path: place}.VaultPath(c.Cluster.Name, name), "/")
		}
		// Any other path asks for another password, as it does without a rename.
		from := pathOf(old, place)
		if !c.generatesAt(user, from) && (from != pathOf(old, "") || !c.generatesAt(user, "")) {
			continue
		}
		names := map[string]string{old: user}
		for slot, login := range states.Logins(old) {
			names[login] = states.Logins(user)[slot]
		}
		all[user] = secrets.Rename{Path: from, Names: names}
	}
	return all
}

// checkOldName takes the password of a user's old name out of service if the ledger knows better than the master's store.
func (h *History) checkOldName(user, old string, known states.KnownPasswords) {
	place, inUse := h.Generated[old]
	if !inUse {
		return
	}
	if known.History != nil {
		_, inUse = known.History.Generated[old]
	}
	if !inUse || slices.Contains(known.Retired, user) || slices.Contains(known.Retired, old) {
		delete(h.Generated, old)
		h.leave(old, place)
	}
}

// stuckRenames keeps a password from moving to a name that the plan cannot give the user. A revert would then replace it.
func (r *Review) stuckRenames() (blocks Blocked) {
	if !r.enforced() || len(r.Plan.Problems) == 0 {
		return nil
	}
	renamed := r.History.renamed(r.Candidate)
	for _, problem := range r.Plan.Problems {
		user := problem.Address.Name
		if owner := r.Desired.Roles[user].LoginOf; owner != "" {
			user = owner
		}
		if _, moves := renamed[user]; moves && problem.Address.Type == states.TypeUser {
			blocks = append(blocks, fmt.Sprintf("%s: %s; its generated password moves only with the rename", problem.Address, problem.Message))
		}
	}
	return blocks
}

// withOldSalts gives a role that is yet to be renamed the salt that it has under its old name.
func (c *Candidate) withOldSalts(stored map[string]secret.Salt) map[string]secret.Salt {
	salts := maps.Clone(stored)
	for name, role := range c.Desired.Roles {
		_, hasOwn := stored[name]
		if salt, found := stored[role.RenamedFrom]; found && !hasOwn && role.RenamedFrom != "" {
			salts[name] = salt
		}
	}
	return salts
}
