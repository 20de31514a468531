package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoClusterEscapesTheRulesOfItsEnv(t *testing.T) {
	for text, want := range map[string]string{
		"clusters: {a: , b: {env: dev}}":                                             "<nil>",
		"clusters: {a: {env: prod}, b: {env: test}}":                                 "<nil>",
		"clusters: {a: {env: prod}, b: {env: dev}}\nenvironments: {prod: }":          "<nil>",
		"clusters: {a: {mode: observe}}\nenvironments: {dev: {approvals: platform}}": "<nil>",

		"clusters:\n  a: {env: prod}\n  b:":                        `fleet.yaml:3: cluster "b": it has no env, and would escape the rules of env "prod"`,
		"clusters: {a: {}}\nenvironments: {prod: {}}":              `fleet.yaml:1: cluster "a": it has no env`,
		"clusters: {a: {env: production}}\nenvironments: {prod: }": `fleet.yaml:1: cluster "a": env: "production" is not listed under environments`,
		"clusters: {a: {env: prdo}}\nenvironments: {prod: }":       `did you mean "prod"?`,
		"clusters: {a: {env: prod}}\nenvironments:":                `"prod" is not listed under environments`,
		"clusters: {a: {env: Dev}}\nenvironments: {prod: }":        `"Dev" is not listed under environments`,
	} {
		if got := fmt.Sprint(load(t, withFleet(text)).Gaps()); !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}
