package release

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

// History is what is known of a cluster's generated passwords before a release.
// The master keeps it in its store, and direct mode in the server's ledger.
type History struct {
	states.PasswordHistory
	// Returning lists the users that come back to a generated password that was out of service. The release replaces it.
	Returning []string
	// Skipped lists the users whose secrets cannot be read now. The release leaves their password and their LOGIN as they are.
	Skipped []string
	// unrecorded lists the users whose password came from pgpillar, where nothing says whether it was generated.
	unrecorded []string
}

// PasswordHistory adds what the plan read in the ledger to the master's history, which is nil where there is none.
func (c *Candidate) PasswordHistory(stored *states.PasswordHistory, plan *states.Plan) (h History) {
	var known states.KnownPasswords
	// A clone's ledger describes another cluster's passwords.
	if plan.CloneOf == "" {
		known = plan.Passwords
	}
	h.add(stored)
	h.add(known.History) // It is there only if a direct apply came last, so it is the later one.
	if stored == nil && known.History == nil {
		h.unrecorded = known.Set
	}
	for _, user := range c.users() {
		h.checkOldName(user, c.Desired.Roles[user].RenamedFrom, known)
		place, inUse := h.Generated[user]
		left := slices.ContainsFunc(h.Left[user], func(place string) bool { return c.generatesAt(user, place) })
		switch {
		case c.Passwords[user].Kind != pillar.SecretGenerate, c.Cluster.Mode == states.Observe:
		case slices.Contains(known.Retired, user), left && (!inUse || !c.generatesAt(user, place)):
			h.Returning = append(h.Returning, user)
		}
	}
	return h
}

func (h *History) add(other *states.PasswordHistory) {
	if other == nil {
		return
	}
	for user, place := range other.Generated {
		h.use(user, place)
	}
	for user, places := range other.Left {
		for _, place := range places {
			h.leave(user, place)
		}
	}
}

func (h *History) use(user, place string) {
	if h.Generated == nil {
		h.Generated = map[string]string{}
	}
	h.Generated[user] = place
}

func (h *History) leave(user, place string) {
	if h.Left == nil {
		h.Left = map[string][]string{}
	}
	if !slices.Contains(h.Left[user], place) {
		h.Left[user] = append(h.Left[user], place)
	}
}

// generatesAt tells whether the user's password is generated at a place, however the pillar spells that.
func (c *Candidate) generatesAt(user, place string) bool {
	path := func(ref pillar.Secret) string { return strings.Trim(ref.VaultPath(c.Cluster.Name, user), "/") }
	ref := c.Passwords[user]
	return ref.Kind == pillar.SecretGenerate && path(ref) == path(pillar.Secret{Kind: pillar.SecretGenerate, Path: place})
}

// inUse gives, in c's spelling, the places of the generated passwords that c goes on using.
func (h History) inUse(c *Candidate) map[string]string {
	places := map[string]string{}
	for user, place := range h.Generated {
		if c.generatesAt(user, place) && !slices.Contains(h.Returning, user) {
			places[user] = c.Passwords[user].Path
		}
	}
	return places
}

// maybeInUse lists the users that may have a generated password which no history records.
func (h History) maybeInUse() []string {
	return slices.DeleteFunc(slices.Clone(h.unrecorded), func(user string) bool { return slices.Contains(h.Returning, user) })
}

// after gives the history once c has been released.
func (h History) after(c *Candidate) *states.PasswordHistory {
	var next History
	if c.Cluster.Mode == states.Observe {
		next.add(&h.PasswordHistory)
		return &next.PasswordHistory
	}
	next.add(&states.PasswordHistory{Left: h.Left})
	additive := c.Cluster.Mode == states.Additive
	oldNames := map[string]bool{}
	for user := range c.Passwords {
		oldNames[c.Desired.Roles[user].RenamedFrom] = true
	}
	for user, place := range h.Generated {
		switch _, hasPassword := c.Passwords[user]; {
		case additive && !hasPassword && !oldNames[user]: // It stays in service, since nothing is taken away.
			next.use(user, place)
		case !c.generatesAt(user, place):
			next.leave(user, place)
		}
	}
	for _, user := range h.unrecorded {
		if _, hasPassword := c.Passwords[user]; !hasPassword && !additive {
			next.leave(user, "") // If it was generated, that is the likeliest place.
		}
	}
	for user, ref := range c.Passwords {
		if ref.Kind == pillar.SecretGenerate {
			next.use(user, ref.Path)
		}
	}
	return &next.PasswordHistory
}

// ReplacementEvents gives one for each password that the release has replaced for a returning user.
func (r *Review) ReplacementEvents(source string, base audit.Data) (events []audit.Event) {
	base.Reason = "the user has returned to a secret that it had left"
	renamed := r.History.renamed(r.Candidate)
	for _, user := range r.History.Returning {
		if _, keeps := renamed[user]; keeps {
			continue
		}
		if base.Role = user; r.Desired.Roles[user].Overlap {
			base.Role = states.Logins(user)[0]
		}
		events = append(events, audit.New(source, audit.PasswordRotated, states.Address{Type: states.TypeUser, Name: user}.String(), base))
	}
	return events
}
