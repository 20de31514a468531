package pillar

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pgpillar/pgpillar/pillar/internal/roots"
)

// Inputs is all that a rendering asked of its tree, with a digest of each answer.
type Inputs struct{ answers []answer }

type question struct {
	name string
	kind questionKind
}

type questionKind int

const (
	// forText asks for the file of the name.
	forText questionKind = iota
	// forExistence asks only whether there is such a file.
	forExistence
	// forListing asks for the SLS files whose names start with the name.
	forListing
)

// answer has a zero digest for a file that is missing.
type answer struct {
	question
	digest [sha256.Size]byte
}

// Holds tells whether t answers as the tree did that gave the inputs. If that tree had
// the same Options, rendering the same cluster from t would give the same pillar.
func (t *Tree) Holds(inputs Inputs) bool {
	return len(inputs.answers) > 0 && t.checkRoots() == nil && !slices.ContainsFunc(inputs.answers, func(a answer) bool {
		digest, err := t.digest(a.question)
		return err != nil || digest != a.digest
	})
}

func (t *Tree) digest(q question) ([sha256.Size]byte, error) {
	return t.digests.get(q, func() (digest [sha256.Size]byte, _ error) {
		h := sha256.New()
		switch q.kind {
		case forListing:
			listed, err := t.roots.Named(q.name)
			if err != nil {
				return digest, err
			}
			fmt.Fprintf(h, "%q", listed)
		case forExistence:
			if exists, err := t.roots.Exists(q.name); !exists {
				return digest, err
			}
		case forText:
			f, err := t.file(q.name)
			if errors.Is(err, fs.ErrNotExist) {
				return digest, nil
			} else if err != nil {
				return digest, err
			}
			fmt.Fprintf(h, "%q %q %s", f.path, f.links, f.text)
		}
		return [sha256.Size]byte(h.Sum(nil)), nil
	})
}

// file and named are a rendering's only ways to its tree, besides what templates load.
func (r *rendering) file(name string) (*file, error) {
	r.asked[question{name, forText}] = true
	return r.tree.file(name)
}

func (r *rendering) named(prefix string) ([]roots.SLS, error) {
	r.asked[question{prefix, forListing}] = true
	return r.tree.roots.Named(prefix)
}

// inputs are empty, and so hold in no tree, if some answer was an error.
func (r *rendering) inputs() Inputs {
	answers := make([]answer, 0, len(r.asked))
	for q := range r.asked {
		digest, err := r.tree.digest(q)
		if err != nil {
			return Inputs{}
		}
		answers = append(answers, answer{q, digest})
	}
	return Inputs{answers}
}
