package fleet

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/schematest"
)

func TestSchemaAgreesWithParse(t *testing.T) {
	validate := schematest.Validator(Schema())
	for text, fault := range map[string]string{
		"": "",
		"clusters: {a: , b: {env: prod, mode: Observe, wave: '2', grains: {os: {any: [thing]}}}}": "",
		"nodegroups: {eu: 'a*', us: [b, c]}\nrollout: {limit: 2, pause: 0}":                       "",
		"salt: {pillar_roots: {base: [p]}, pillar_merge_lists: 'on'}":                             "",
		"salt: {pillar_roots: p}\nteams: {shop: {files: shop, names: [shop_*], vault: []}}":       "",
		"people: {kim: {github: k, github_id: 7}}\napprovers: {sre: kim}":                         "",
		"environments: {test: , prod: {approvals: [platform], ticket: 'A-[0-9]+'}}":               "",

		"cluster: {}":                          "'cluster' not allowed",
		"clusters: [a]":                        "/clusters'",
		"clusters: {a: {mode: enforced}}":      "/a/mode'",
		"clusters: {a: {env: }}":               "/a/env'",
		"clusters: {a: {wave: first}}":         "/a/wave'",
		"rollout: {pause: 30}":                 "/rollout/pause'",
		"rollout: {pause: soon}":               "/rollout/pause'",
		"salt: {pillar_roots: {prod: p}}":      "'prod' not allowed",
		"people: {kim: {github_id: 0}}":        "/kim/github_id'",
		"environments: {prod: {approval: []}}": "'approval' not allowed",
	} {
		if _, err := Parse(FileName, []byte(text)); (err == nil) != (fault == "") {
			t.Errorf("%s: Parse = %v", text, err)
		}
		if err := validate(text); (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v, want %q", text, err, fault)
		}
	}
}
