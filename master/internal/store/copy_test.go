package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/journal"
)

// entries reads text such as "a1 b2", which has each entry's subject and position.
func entries(text string) latest {
	l := latest{}
	for word := range strings.FieldsSeq(text) {
		l[word[:1]] = journal.Entry{Subject: word[:1], Position: uint64(word[1] - '0')}
	}
	return l
}

func words(list []journal.Entry) string {
	var text []string
	for _, entry := range list {
		text = append(text, fmt.Sprint(entry.Subject, entry.Position))
	}
	return strings.Join(text, " ")
}

func TestEachStreamIsRepairedFromTheOther(t *testing.T) {
	for name, c := range map[string]struct {
		stored, copied string
		reached        uint64
		lost, uncopied string
		behind         bool
	}{
		"a new master":                       {},
		"both agree":                         {stored: "a1 b2", copied: "a1 b2", reached: 2},
		"an upgrade or a restore":            {stored: "b1 a2", reached: 2, uncopied: "b1 a2"},
		"a crash before the copy":            {stored: "a3 b2", copied: "a1 b2", reached: 3, uncopied: "a3"},
		"the last record is lost":            {stored: "a1 b2", copied: "a3 b2", reached: 2, lost: "a3"},
		"a record in the middle is lost":     {stored: "a1 c3", copied: "a1 b2 c3", reached: 3, lost: "b2"},
		"the whole store is lost":            {copied: "b1 a2", reached: 2, lost: "b1 a2"},
		"each has lost another":              {stored: "a1", copied: "b2", reached: 2, lost: "b2", uncopied: "a1"},
		"both have lost the last":            {stored: "a1 b2", copied: "a1 b2", reached: 3, behind: true},
		"the last is lost before any copy":   {stored: "a1", reached: 2, behind: true},
		"both are gone, and the trail is on": {reached: 1, behind: true},
	} {
		r, err := planRepair(entries(c.stored), entries(c.copied), c.reached)
		if words(r.lost) != c.lost || words(r.uncopied) != c.uncopied || errors.Is(err, ErrBehind) != c.behind {
			t.Errorf("%s: the store gets %q and the copy %q, with the error %v", name, words(r.lost), words(r.uncopied), err)
		}
	}
}
