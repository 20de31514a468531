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
	if !inUse || slices.Contains(known.Retired, user) {
		delete(h.Generated, old)
		h.leave(old, place)
	}
}

// stuckRenames keeps Vault from naming a role that the plan does not give the user.
func (r *Review) stuckRenames() (blocks Blocked) {
	if !r.enforced() {
		return nil
	}
	renamed := r.History.renamed(r.Candidate)
	for _, user := range slices.Sorted(maps.Keys(renamed)) {
		why := r.problemOf(user)
		switch {
		case r.Cluster.Mode == states.Additive:
			why = "additive mode does not rename it; use enforce mode, or remove renamed_from and move the role and its secret by hand"
		case slices.ContainsFunc(r.Plan.Held, func(held states.Address) bool { return r.isLoginOf(user, held) }):
			why = "it is held; run `pgpillar unhold` to end the hold"
		}
		if why != "" {
			blocks = append(blocks, fmt.Sprintf("user %q: its generated password moves only with the rename, and %s", user, why))
		}
	}
	// The plan refuses a plain revert of a rename, and the old name's new password would then be set on the renamed role.
	for _, user := range r.History.Returning {
		_, keeps := renamed[user]
		if why := r.problemOf(user); why != "" && !keeps && r.History.losesUser(r.Candidate) {
			blocks = append(blocks, fmt.Sprintf("user %q: it would get a new password, and %s", user, why))
		}
	}
	return blocks
}

// isLoginOf is true of the user's own address too.
func (c *Candidate) isLoginOf(user string, address states.Address) bool {
	return address.Type == states.TypeUser && (address.Name == user || c.Desired.Roles[address.Name].LoginOf == user)
}

// problemOf is the plan's first problem with a user, or "".
func (r *Review) problemOf(user string) string {
	for _, problem := range r.Plan.Problems {
		if r.isLoginOf(user, problem.Address) {
			return problem.Message
		}
	}
	return ""
}

// losesUser tells whether c lacks a user whose generated password is in use.
func (h History) losesUser(c *Candidate) bool {
	for user := range h.Generated {
		if _, declared := c.Desired.Roles[user]; !declared {
			return true
		}
	}
	return false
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
