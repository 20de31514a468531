package pillar

// The limits that docs/salt.md states. Together they keep a refusal within two
// seconds and 256 MB, whatever the files hold.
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

	maxTemplateSteps = 6_000_000
	maxTargetCost    = 250_000
	maxErrors        = 20
)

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
func (s size) check(at Position, what string) error {
	switch {
	case s.values > maxValues:
		return at.Errorf("%s has more than the limit of %d keys and values, counting every use of an alias", what, maxValues)
	case s.bytes > maxBytes:
		return at.Errorf("%s has more than the limit of %d MiB of text, counting every use of an alias", what, maxBytes>>20)
	case s.depth > maxDepth:
		return at.Errorf("%s is nested deeper than the limit of %d levels", what, maxDepth)
	}
	return nil
}
