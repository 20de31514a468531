package states

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
)

func TestEveryFieldOfDatabaseObjectsHasAKind(t *testing.T) {
	var tags, want []string
	for field := range reflect.TypeFor[DatabaseObjects]().Fields() {
		tags = append(tags, field.Tag.Get("json"))
	}
	for _, kind := range objectKinds() {
		want = append(want, kind.Section+",omitempty")
	}
	if !slices.Equal(Union(tags), Union(want)) {
		t.Errorf("DatabaseObjects has the JSON tags %q, and Kinds needs %q", tags, want)
	}
}

func TestEveryKindIsListedCountedAndChecked(t *testing.T) {
	for _, kind := range objectKinds() {
		desired := parse(t, "{databases: {shop: {"+kind.Section+": {x: {}, gone: {ensure: absent}, odd: {ensure: disabled}}}}}")
		if ensure := desired.resources()[Address{kind.Type, "shop", "gone"}]; ensure != Absent {
			t.Errorf("%s: the absent one is listed as %q", kind.Type, ensure)
		}
		if count := desired.Count(kind.Type); count != 2 {
			t.Errorf("%s: counted %d, want 2", kind.Type, count)
		}
		if err, want := desired.Check(nil), string(kind.Type)+`.shop.odd: ensure cannot be "disabled"`; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A release is identified by a hash of this JSON. If it changed, an upgrade would ask for approvals again.
func TestTheJSONOfADesiredStateStaysTheSame(t *testing.T) {
	const want = `{"roles":{"app_a":{"login":true,"login_of":"app","turn":"idle"}},` +
		`"databases":{"shop":{"owner":"app","settings":{"work_mem":["8MB"]},"schemas":{"sales":{}},"extensions":{"hstore":{}}}}}`
	if got, err := json.Marshal(parse(t, want)); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
