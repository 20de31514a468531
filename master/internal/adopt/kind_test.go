package adopt

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states"
)

func TestEveryKindIsWritten(t *testing.T) {
	for _, kind := range states.Kinds() {
		if writers()[kind.Type] == nil {
			t.Fatalf("writers has no entry for %s", kind.Type)
		}
	}
	for _, kind := range states.Kinds() {
		if !kind.InDatabase() {
			continue
		}
		var desired states.Desired
		if err := json.Unmarshal([]byte(`{"databases": {"shop": {"`+kind.Section+`": {"x": {"ensure": "unmanaged"}}}}}`), &desired); err != nil {
			t.Fatal(err)
		}
		want := "    shop:\n      " + kind.Section + ":\n        x: {ensure: unmanaged}\n"
		if file, err := SLS(states.Description{Desired: desired}); err != nil || !strings.HasSuffix(string(file), want) {
			t.Errorf("%s: got %v and\n%s", kind.Type, err, file)
		}
	}
}
