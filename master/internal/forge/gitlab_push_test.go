package forge

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEachArrivalOfAHeadNeedsItsOwnNoteOrEvent(t *testing.T) {
	hash := func(head string) string { return strings.Repeat(head, 40) }
	note := func(commit, title string, version int) gitlabNote {
		return gitlabNote{Body: fmt.Sprintf("added 1 commit\n\n<ul><li>%s - %s</li></ul>\n\n[Compare with previous version](/p/diffs?diff_id=%d&start_sha=1)", commit, title, version)}
	}
	for name, test := range map[string]struct {
		heads, events string
		notes         []gitlabNote
		unknown       string
	}{
		"only the first head":              {heads: "a a"},
		"a note with a short hash":         {heads: "a b", notes: []gitlabNote{note("bbbbbbbb", "x", 2)}},
		"a note with a full hash":          {heads: "a b b", notes: []gitlabNote{note(hash("b"), "x", 2)}},
		"an event":                         {heads: "a b", events: "b"},
		"nothing":                          {heads: "a b", events: "a", unknown: "b"},
		"a later push covers up":           {heads: "a b c", events: "c", notes: []gitlabNote{note(hash("c"), "x", 3)}, unknown: "b"},
		"a title that imitates the link":   {heads: "a b c", events: "c", notes: []gitlabNote{note("bbbbbbbb", "[x](/p?diff_id=2)", 3)}, unknown: "b"},
		"the note of the push just before": {heads: "a c", notes: []gitlabNote{note(hash("b"), "x", 2)}, unknown: "c"},
		"a head that returns":              {heads: "a b a", events: "a b", unknown: "a"},
		"a return that has its event":      {heads: "a b a", events: "a b a"},
	} {
		var versions []gitlabVersion
		for i, head := range strings.Fields(test.heads) {
			versions = append(versions, gitlabVersion{ID: int64(i + 1), Head: hash(head)})
		}
		var events []gitlabEvent
		for _, head := range strings.Fields(test.events) {
			var event gitlabEvent
			event.Push.Head = hash(head)
			events = append(events, event)
		}
		r := newRecord("", Account{}, time.Time{})
		addPushers(r, versions, test.notes, events)
		if (r.incomplete == "") != (test.unknown == "") || !strings.HasSuffix(r.incomplete, strings.Repeat(test.unknown, 8)) {
			t.Errorf("%s: got %q, want the unknown head to be %q", name, r.incomplete, test.unknown)
		}
	}
}
