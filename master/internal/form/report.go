// Package form reads a tree of pillar nodes as typed values. It takes the
// spellings that people use, and gathers every fault so that one run shows them all.
// Describe makes a JSON Schema from the functions that read with it.
package form

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pgpillar/pgpillar/pillar"
)

// Report gathers what is wrong with a tree. The zero value is ready to use.
type Report struct {
	errors, warnings []*pillar.Error
	// probe is nil unless the tree is one of Describe's.
	probe *probe
}

// Root starts reading at node, which may be nil. Messages call it subject.
func (r *Report) Root(node *pillar.Node, subject string) Value {
	if node == nil {
		node = &pillar.Node{}
	}
	return Value{Node: node, Position: node.Position, subject: subject, report: r}
}

// Err joins the errors, as *pillar.Error values in the order of the files.
func (r *Report) Err() error {
	var all []error
	for _, err := range sorted(r.errors) {
		all = append(all, err)
	}
	return errors.Join(all...)
}

// Warnings are in the order of the files.
func (r *Report) Warnings() []*pillar.Error { return sorted(r.warnings) }

// Faults counts the errors so far, which lets a reader hold back one that would only follow from another.
func (r *Report) Faults() int { return len(r.errors) }

func sorted(list []*pillar.Error) []*pillar.Error {
	list = slices.SortedFunc(slices.Values(list), func(a, b *pillar.Error) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), cmp.Compare(a.Position.Line, b.Position.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(list, func(a, b *pillar.Error) bool { return *a == *b })
}

// Nearest returns the candidate that word is most likely a typo of, or "".
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, limit := "", min(len(word)/3+1, 3, len(word)-1)
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if max(len(word)-len(candidate), len(candidate)-len(word)) > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	return best
}

// Suggest ends a message about an unknown word: with the nearest candidate, or else with otherwise.
func Suggest(word string, candidates []string, otherwise string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return otherwise
}
