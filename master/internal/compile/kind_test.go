package compile

import (
	"testing"

	"github.com/pgpillar/pgpillar/states"
)

func TestEveryKindIsReadAndShownToPolicies(t *testing.T) {
	for _, kind := range states.Kinds() {
		if readers()[kind.Type] == nil {
			t.Fatalf("readers has no entry for %s", kind.Type)
		}
		if !kind.InDatabase() {
			continue
		}
		state, err := compiled(t, "databases: {shop: {"+kind.Section+": {x: {ensure: unmanaged}}}}")
		if err != nil {
			t.Fatal(err)
		}
		if count := state.Desired.Count(kind.Type); count != 1 {
			t.Errorf("%s: the desired state has %d", kind.Type, count)
		}
		views := map[string]string{}
		for _, resource := range state.Resources {
			views[resource.Address.String()] = string(resource.After)
		}
		if views["database.shop"] != "{}" || views[string(kind.Type)+".shop.x"] != `{"ensure":"unmanaged"}` {
			t.Errorf("%s: policies see %v", kind.Type, views)
		}
	}
}
