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

// mergeText applies both sides' edits to base, unless they overlap or their order is open.
func mergeText(base, ours, theirs string) (string, bool) {
	all := append(edits(base, ours), edits(base, theirs)...)
	slices.SortFunc(all, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var merged strings.Builder
	done := 0
	all = slices.Compact(all)
	for i, next := range all {
		sameGap := i > 0 && all[i-1].start == next.end
		if next.start < done || sameGap {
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
		if part.Type == diffmatchpatch.DiffEqual {
			at += len(part.Text)
			continue
		}
		if len(all) == 0 || all[len(all)-1].end != at {
			all = append(all, edit{start: at, end: at})
		}
		if last := &all[len(all)-1]; part.Type == diffmatchpatch.DiffInsert {
			last.text += part.Text
		} else {
			at += len(part.Text)
			last.end = at
		}
	}
	return all
}
