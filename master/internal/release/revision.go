// Package release takes a cluster from the files of a commit to the release
// that its engine applies. The master, direct mode and `check` all go through it.
package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar"
)

// plainTextEnv is the one environment whose passwords may stand in the files as they are.
const plainTextEnv = "dev"

// Revision is the pillar repository at one commit, or a folder, which has no ID.
type Revision struct {
	pillar.Commit
	Fleet *fleet.Fleet

	tree *pillar.Tree
	// warnings concern every cluster.
	warnings []*pillar.Error
}

// Open reads the commit's fleet.yaml.
func Open(commit pillar.Commit) (*Revision, error) {
	clusters, err := fleet.Load(commit.Files)
	if err != nil {
		return nil, err
	}
	return OpenWith(commit, clusters), nil
}

// OpenWith uses clusters in place of the commit's fleet.yaml.
func OpenWith(commit pillar.Commit, clusters *fleet.Fleet) *Revision {
	return &Revision{commit, clusters, pillar.NewTree(commit.Files, clusters.Options()), slices.Concat(clusters.Warnings, idlePolicies(commit.Files))}
}

// idlePolicies keeps anyone from relying on a rule that nothing evaluates.
func idlePolicies(files fs.FS) (warnings []*pillar.Error) {
	policies, _ := fs.Glob(files, "policy/*.rego") // Only a malformed pattern is an error.
	for _, file := range policies {
		warnings = append(warnings, &pillar.Error{Position: pillar.Position{File: file}, Message: "policies are not enforced in this version"})
	}
	return warnings
}

// Render gives a cluster's whole pillar, not validated.
func (r *Revision) Render(ctx context.Context, name string) (fleet.Cluster, *pillar.Rendered, error) {
	cluster, err := r.Fleet.Cluster(name)
	if err != nil {
		return cluster, nil, err
	}
	rendered, err := r.tree.Render(ctx, cluster.Cluster)
	return cluster, rendered, err
}

// Candidate is a cluster's valid desired state, with its secrets still references.
type Candidate struct {
	*compile.State
	Revision *Revision
	Cluster  fleet.Cluster
	Warnings []string

	blocks Blocked
	digest [sha256.Size]byte
}

// Compile renders and validates one cluster. It needs no private key and no server.
func (r *Revision) Compile(ctx context.Context, name string) (*Candidate, error) {
	cluster, rendered, err := r.Render(ctx, name)
	if err != nil {
		return nil, err
	}
	state, err := compile.Cluster(rendered.Root)
	if err != nil {
		return nil, err
	}
	c := &Candidate{State: state, Revision: r, Cluster: cluster}
	for _, warning := range slices.Concat(r.warnings, rendered.Warnings, state.Warnings) {
		c.Warnings = append(c.Warnings, warning.Error())
	}
	keys, err := pillar.ReadPublicKeys(r.Files)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := c.checkSecrets(keys.Check); err != nil {
		return nil, err
	}
	c.blocks = c.brokenRules()
	return c, c.hash()
}

func (c *Candidate) users() []string { return slices.Sorted(maps.Keys(c.Passwords)) }

func (c *Candidate) checkSecrets(check func(pillar.Secret) error) error {
	var faults []error
	for _, user := range c.users() {
		if ref := c.Passwords[user]; ref.Kind == pillar.SecretGPG {
			faults = append(faults, check(ref))
		}
	}
	return errors.Join(faults...)
}

func (c *Candidate) brokenRules() (blocks Blocked) {
	for _, user := range c.users() {
		if ref := c.Passwords[user]; ref.Kind == pillar.SecretPlain && c.Cluster.Env != plainTextEnv {
			blocks = append(blocks, fmt.Sprintf("%s: user %q: a plain-text password is allowed in env %s only, and this is env %q; use `pgpillar secret encrypt` or Vault",
				ref.Position, user, plainTextEnv, c.Cluster.Env))
		}
	}
	return blocks
}

// unapproved blocks what fleet.yaml wants approved, rather than let it through unseen.
func (c *Candidate) unapproved() (blocks Blocked) {
	if len(c.Cluster.Approvals) > 0 {
		blocks = append(blocks, fmt.Sprintf("fleet.yaml: env %q needs approvals (%s), which this version cannot collect; remove them to release without",
			c.Cluster.Env, strings.Join(c.Cluster.Approvals, ", ")))
	}
	return blocks
}

// Blocked returns the rules that the desired state breaks, or nil.
func (c *Candidate) Blocked() error { return c.blocks.orNil() }

// Same tells whether other asks for the same as c, but for the values of its secrets.
func (c *Candidate) Same(other *Candidate) bool { return c.digest == other.digest }

func (c *Candidate) hash() error {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q %q\n", c.Cluster.Env, c.Cluster.Mode, c.Cluster.Approvals, c.blocks)
	for _, user := range c.users() {
		ref := c.Passwords[user]
		fmt.Fprintf(h, "%q %q %q %q %q\n", user, ref.Kind, ref.Text.Reveal(), ref.Path, ref.Key)
	}
	err := json.NewEncoder(h).Encode(c.Desired)
	h.Sum(c.digest[:0])
	return err
}
