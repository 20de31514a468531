package approval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/pillar"
)

// Commit is what can be proved about a commit. Git's author field plays no part.
type Commit struct {
	ID string
	// Authors are people or, for an account that fleet.yaml does not list, KIND:LOGIN.
	Authors []string
	// Unattributed says why Authors is incomplete, if it is.
	Unattributed string
	// Approvers approved the pull request at URL.
	Approvers []string
	URL       string
	// Teams own what the commit changed. Nil is any.
	Teams []string
	// Suspects could be authors too: who vouched, and who could be behind an account that fleet.yaml does not list.
	Suspects []string
}

// Witness establishes authors and approvers, by the rules that are accepted.
type Witness struct {
	Board
	Repository *pillar.Repository
	Signers    *pillar.Signers
	// Forge may be nil.
	Forge *forge.Client
	// Vouched gives the authors that platform approvers have named for a commit, and who did.
	Vouched func(commit string) (authors, vouchers []string)
}

// Attest gathers what the forge, signatures and people's word say of a commit on the branch.
func (w Witness) Attest(ctx context.Context, step Step) Commit {
	c := Commit{ID: step.ID}
	var err error
	switch {
	case step.Opaque != "":
		_ = w.addSigner(step.Commit, &c) // A signer is an author, though perhaps not the only one.
		err = errors.New(step.Opaque)
	case step.Since != "":
		var parts []pillar.Commit
		if parts, err = w.Repository.Beyond(step.ID, step.Since); err == nil {
			err = w.addSigners(parts, &c)
		}
	default:
		err = w.attest(ctx, step.Commit, &c)
	}
	authors, vouchers := w.Vouched(c.ID)
	if c.Authors = append(c.Authors, authors...); err != nil && authors == nil {
		c.Unattributed = err.Error()
	}
	// Whoever vouches could be naming another for their own commit.
	c.Suspects = append(c.Suspects, vouchers...)
	return c
}

func (w Witness) attest(ctx context.Context, commit pillar.Commit, c *Commit) error {
	side, clean, err := w.Repository.Merged(commit)
	if err != nil {
		return err
	}
	unsigned := w.addSigners(append(side, commit), c)
	if w.Forge == nil {
		return unsigned
	}
	request, err := w.Forge.Merged(ctx, commit.ID, w.Repository.Branch())
	switch {
	case err != nil:
		return fmt.Errorf("asking the forge: %w", err)
	case request == nil && unsigned != nil:
		return fmt.Errorf("no merged request brought it, and %w", unsigned)
	case request == nil:
		return nil
	}
	w.addRequest(request, c)
	if clean {
		return nil
	}
	c.Approvers = nil
	if _, err := w.Signers.Signer(commit); err != nil {
		return fmt.Errorf("the merge holds changes that its request did not, and %w", err)
	}
	return nil
}

func (w Witness) addSigners(parts []pillar.Commit, c *Commit) (unsigned error) {
	for _, part := range parts {
		if err := w.addSigner(part, c); err != nil && part.ID == c.ID {
			unsigned = err
		} else if err != nil {
			unsigned = fmt.Errorf("%.8s: %w", part.ID, err)
		}
	}
	return unsigned
}

// addSigner passes over a merge that adds nothing of its own: whoever merges is not thereby an author.
func (w Witness) addSigner(commit pillar.Commit, c *Commit) error {
	if len(commit.Parents) > 1 {
		if _, clean, err := w.Repository.Merged(commit); clean || err != nil {
			return err
		}
	}
	signer, err := w.Signers.Signer(commit)
	if err == nil {
		c.Authors = append(c.Authors, signer)
	}
	return err
}

func (w Witness) addRequest(request *forge.Request, c *Commit) {
	kind := w.Forge.Kind()
	c.URL = request.URL
	for _, login := range request.Authors {
		person := w.Fleet.PersonAt(kind, login)
		if person == "" {
			person = kind + ":" + login
			c.Suspects = slices.DeleteFunc(w.everyone(), func(name string) bool { return w.Fleet.People[name].Logins[kind] != "" })
		}
		c.Authors = append(c.Authors, person)
	}
	for _, login := range request.Approvers {
		if person := w.Fleet.PersonAt(kind, login); person != "" {
			c.Approvers = append(c.Approvers, person)
		}
	}
}

// everyone lists those whom fleet.yaml gives a seat.
func (b Board) everyone() []string {
	people := slices.Concat(slices.Collect(maps.Values(b.Fleet.Approvers))...)
	for _, team := range b.Fleet.Teams {
		people = append(people, team.Champions...)
	}
	return people
}

// Spelled returns a name as fleet.yaml spells it, and whether it has the name at all.
func (b Board) Spelled(name string) (string, bool) {
	for _, known := range slices.Concat(b.everyone(), b.Group(fleet.Platform), slices.Collect(maps.Keys(b.Fleet.People))) {
		if strings.EqualFold(known, name) {
			return known, true
		}
	}
	return name, false
}
