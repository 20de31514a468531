package pillar

import "github.com/pgpillar/pgpillar/pillar/internal/jinja"

// The limits that docs/salt.md states. Each names one cause. What a cluster
// spends below all of them adds up in its jinja.Budget, which keeps a refusal
// within two seconds and 256 MB.
const (
	// maxFileBytes bounds a file, and what its template prints.
	maxFileBytes = 8 << 20
	// maxSeparators bounds the nodes of a file before the parser allocates them.
	maxSeparators = 120_000
	maxDepth      = 100

	// maxValues and maxBytes bound a file and a cluster's pillar, with an alias
	// counted in full wherever it is used.
	maxValues = 250_000
	maxBytes  = 16 << 20

	maxIncludes     = 20_000
	maxIncludeDepth = 50
	// maxWork bounds the keys that merging copies, the names that wildcards try,
	// and the targets of all top files.
	maxWork = 500_000

	maxTargetCost = 250_000
	maxErrors     = 20
)

// MaxFleetBytes is the size of the largest fleet.yaml.
const MaxFleetBytes = 16 << 20

// limits bound what is parsed at once.
type limits struct {
	fileBytes, separators, values, bytes int
	// The advice ends the message for a text that is too large, and for one that is so once its aliases are expanded.
	textAdvice, expandedAdvice string
}

func pillarLimits() limits {
	return limits{fileBytes: maxFileBytes, separators: maxSeparators, values: maxValues, bytes: maxBytes, textAdvice: "; split it"}
}

// fleetLimits are wider, because fleet.yaml cannot be split, and is parsed once for all clusters.
func fleetLimits() limits {
	const advice = "; move grains that no target uses into the pillar, or give some clusters a master and a repository of their own"
	return limits{
		fileBytes: MaxFleetBytes, separators: 500_000, values: 1_000_000, bytes: 2 * MaxFleetBytes,
		textAdvice: advice, expandedAdvice: advice,
	}
}

// What things cost from the budget, rounded up from their time and their size in memory.
const (
	textPerStep    = 8
	includeSteps   = 150
	separatorSteps = 12
	workSteps      = 4
	pathSteps      = 3
	copiedPerStep  = 128

	// separatorBytes is taken only while the parser runs.
	separatorBytes = 500
	valueBytes     = 160
	workBytes      = 104
	nodeBytes      = 224
	entryBytes     = 104
	pathBytes      = 16
)

// payForParsing runs parse if the budget has room for the text, and then pays for
// what it kept. A result from the cache costs the same, so that a limit does not
// depend on which cluster came first.
func payForParsing(budget *jinja.Budget, text string, parse func() (size, error)) error {
	count, _ := separators(text, maxSeparators)
	passing := count*separatorBytes + len(text)
	if count > maxSeparators {
		count, passing = 0, 0 // The parser will refuse it at once, with a better message.
	}
	if err := budget.Spend(count*separatorSteps+len(text)/textPerStep, passing+len(text)); err != nil {
		return err
	}
	kept, err := parse()
	_ = budget.Spend(0, -passing) // A refund cannot exceed a limit.
	if err != nil {
		return err
	}
	return budget.Spend(0, kept.values*valueBytes+len(text))
}

// size is the extent of a value once its aliases are expanded.
type size struct {
	values, bytes, depth int
}

func (s *size) add(other size) {
	s.values += other.values
	s.bytes += other.bytes
	s.depth = max(s.depth, other.depth)
}

// check refuses a size past the limits; what names the thing that has it.
func (l limits) check(s size, at Position, what string) error {
	switch {
	case s.values > l.values:
		return at.Errorf("%s has more than the limit of %d keys and values, counting every use of an alias%s", what, l.values, l.expandedAdvice)
	case s.bytes > l.bytes:
		return at.Errorf("%s has more than the limit of %d MiB of text, counting every use of an alias%s", what, l.bytes>>20, l.expandedAdvice)
	case s.depth > maxDepth:
		return at.Errorf("%s is nested deeper than the limit of %d levels", what, maxDepth)
	}
	return nil
}
