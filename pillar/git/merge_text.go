package git

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// diffTimeout makes the diff of a huge file coarser, which can only turn a merge into a conflict.
const diffTimeout = 5 * time.Second

// edit replaces the bytes of the base from start to end, which are whole lines.
type edit struct {
	start, end int
	text       string
}

// mergeText applies both sides' edits to base. As in git, different edits conflict unless a line lies between them.
func mergeText(base, ours, theirs string) (string, bool) {
	all := append(edits(base, ours), edits(base, theirs)...)
	slices.SortFunc(all, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var merged strings.Builder
	done := 0
	for i, next := range slices.Compact(all) {
		if i > 0 && next.start <= done {
			return "", false
		}
		merged.WriteString(base[done:next.start])
		merged.WriteString(next.text)
		done = next.end
	}
	return merged.String() + base[done:], true
}

func edits(base, changed string) []edit {
	var all []edit
	at := 0
	for _, part := range diff.DoWithTimeout(base, changed, diffTimeout) {
		next := edit{at, at + len(part.Text), ""}
		if part.Type == diffmatchpatch.DiffInsert {
			next = edit{at, at, part.Text}
		}
		if at = next.end; part.Type != diffmatchpatch.DiffEqual {
			all = join(all, next)
		}
	}
	var settled []edit
	for i, next := range all {
		limit := len(base)
		if i+1 < len(all) {
			limit = all[i+1].start
		}
		settled = join(settled, next)
		settled[len(settled)-1].slideDown(base[:limit])
	}
	return settled
}

// join appends an edit, or extends the last one if they touch.
func join(all []edit, next edit) []edit {
	if len(all) == 0 || all[len(all)-1].end != next.start {
		return append(all, next)
	}
	last := &all[len(all)-1]
	last.end, last.text = next.end, last.text+next.text
	return all
}

// slideDown picks the last of the places at which an edit has the same effect, as git does. Among
// repeated lines there are several, and the choice decides to whose entry the other side's edit goes.
func (e *edit) slideDown(base string) {
	for {
		following := firstLine(base[e.end:])
		removed, added := base[e.start:e.end]+following, e.text+following
		line := firstLine(removed)
		if following == "" || line != firstLine(added) {
			return
		}
		*e = edit{e.start + len(line), e.end + len(following), added[len(line):]}
	}
}

func firstLine(text string) string {
	for line := range strings.Lines(text) {
		return line
	}
	return ""
}
