package policy

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/schematest"
)

func TestSchemaAgreesWithCompile(t *testing.T) {
	const exception = "policy: mine, owner: dba, reason: later"
	validate := schematest.Validator(Schema())
	for text, fault := range map[string]string{
		"": "",
		"policies: {mine: {level: Advisory, environments: dev, params: {any: [thing]}}}": "",
		"policies: {builtin.drops: {level: disabled, overriders: [platform]}}":           "",
		"policies: {builtin.quotas: {params: {team: {user: 5}}}}":                        "",
		"exceptions: [{" + exception + ", expires: 2030-01-01}]":                         "",
		"exceptions: {" + exception + ", expires: 2030-01-01}":                           "",
		"exceptions: {}": "",

		"policy: {}":                                             "'policy' not allowed",
		"policies: {mine: {level: hard}}":                        "/mine/level'",
		"policies: {builtin.drop: {}}":                           "'builtin.drop'",
		"policies: {builtin.drops: {params: {a: 1}}}":            "/builtin.drops/params'",
		"policies: {builtin.quotas: {params: {team: {usr: 5}}}}": "'usr' not allowed",
		"exceptions: [{" + exception + "}]":                      "missing property 'expires'",
	} {
		files := Files{configFile: text, "policy/mine.rego": "package mine\ndeny contains \"no\" if false\n"}
		if _, err := Compile(files, &fleet.Fleet{}); (err == nil) != (fault == "") {
			t.Errorf("%s: Compile = %v", text, err)
		}
		if err := validate(text); (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v, want %q", text, err, fault)
		}
	}
}
