package jinja

// The limits of one render, besides its Budget. docs/templates.md states them.
const (
	maxText    = 8 << 20 // the output, or any string
	maxItems   = 1_000_000
	maxRange   = 100_000 // as in Jinja's sandbox
	maxCalls   = 100     // macros, includes and imports within each other
	maxDepth   = 2000    // all recursion together, so that Go's stack stays small
	maxNesting = 100     // of brackets and tags in the source
	maxTokens  = 200_000
	maxName    = 200
)

// What things cost, rounded up from their size in memory and their time.
const (
	itemBytes    = 32
	entryBytes   = 128
	objectBytes  = 64
	tokenBytes   = 160
	bytesPerStep = 8
	tokenSteps   = 3
	// bytesTakenPerStep prices clearing, filling and collecting memory.
	bytesTakenPerStep = 128
)

func (r *run) checkText(length int) {
	if length > maxText {
		r.fail("a string or the output is longer than %d MiB", maxText>>20)
	}
}

func (r *run) allocateText(length int) {
	r.checkText(length)
	r.allocate(length)
}

func (r *run) checkItems(n int) {
	if n > maxItems {
		r.fail("a list has more than %d items", maxItems)
	}
}

func (r *run) allocateItems(n int) {
	r.checkItems(n)
	r.allocate(objectBytes + n*itemBytes)
	r.step(n / 4)
}

// enter and leave surround every recursion. A failure ends the whole render, so
// leave need not be deferred.
func (r *run) enter() {
	r.step(1)
	if r.depth++; r.depth > maxDepth {
		r.fail("a value or expression contains itself, or is nested more than %d deep", maxDepth)
	}
}

func (r *run) leave() { r.depth-- }
