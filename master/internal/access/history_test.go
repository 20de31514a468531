package access

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

func TestHistoryFitsTheStoreAndShrinksWithThePillar(t *testing.T) {
	desired := states.Desired{Roles: map[string]states.Role{}}
	for i := range 10_000 {
		desired.Roles[fmt.Sprint("u", i)] = states.Role{Login: true, MemberOf: map[string]states.Membership{"a": {}, "b": {}, "c": {}}}
	}
	history := History{}.Note(allBy("first"), time.Now(), desired, states.Plan{})
	for _, page := range history {
		if value, _ := json.Marshal(page); len(value) > 512<<10 {
			t.Errorf("a page takes %d bytes", len(value))
		}
	}
	kept := states.Desired{Roles: map[string]states.Role{"u7": desired.Roles["u7"]}}
	entries := history.Note(allBy("second"), time.Time{}, kept, states.Plan{}).index()
	if len(history.index()) != 70_000 || len(entries) != 7 || entries[roleFact("u7", desired.Roles["u7"])].Commit != "first" {
		t.Errorf("%d facts became %d", len(history.index()), len(entries))
	}
}

// A digest that changed would credit all that is in force to the next commit.
func TestFactsKeepTheirDigests(t *testing.T) {
	yes, end := true, time.Unix(2e9, 0)
	desired := states.Desired{
		Roles:     map[string]states.Role{"u": {Login: true, Superuser: &yes, MemberOf: map[string]states.Membership{"g": {Set: &yes, Expires: end}}}},
		Databases: map[string]states.Database{"d": {Owner: "u", DatabaseObjects: states.DatabaseObjects{Schemas: map[string]states.Schema{"s": {Owner: "u"}}}}},
		Grants:    map[string]states.Grant{"r": {To: []string{"u"}, Database: "d", Schemas: []string{"s"}, Except: []string{"x"}, Access: states.Read, Expires: end}},
	}
	facts := History{}.Note(allBy(""), time.Time{}, desired, states.Plan{})[0][0].Facts
	if got := fmt.Sprintf("%x", factOf(string(facts))); got != "871a40ec19feb105" {
		t.Errorf("the digest of the facts is %s", got)
	}
}

func allBy(commit string) func(states.Address) *bundle.Credit {
	credit := &bundle.Credit{Commit: audit.Commit{Commit: commit}}
	return func(states.Address) *bundle.Credit { return credit }
}
