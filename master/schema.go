package master

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/master/internal/policy"
)

func schemas() map[string]func() *form.Schema {
	return map[string]func() *form.Schema{"pillar": compile.Schema, "fleet": fleet.Schema, "policy": policy.Schema}
}

// SchemaNames lists the kinds of file that Schema knows.
func SchemaNames() []string { return slices.Sorted(maps.Keys(schemas())) }

// Schema returns the JSON Schema of one kind of file in a pillar repository.
func Schema(name string) ([]byte, error) {
	describe, known := schemas()[name]
	if !known {
		return nil, fmt.Errorf("there is no schema %q; %s", name, form.Suggest(name, SchemaNames(), "write one of "+strings.Join(SchemaNames(), ", ")))
	}
	return describe().File("pgpillar " + name)
}
