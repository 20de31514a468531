package pillar_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/pillar"
)

// evaluate renders an expression in pillar/teams/app.sls, for a tree with two roots.
func evaluate(t *testing.T, expression string) (*pillar.Rendered, error) {
	files := tree("-- pillar/top.sls --\nbase: {'*': [teams.app]}\n-- more/second.sls --\n-- outside.sls --\n" +
		"-- pillar/teams/app.sls --\nv: {{ (" + expression + ") | tojson }}\n")
	files["pillar/logo.png"] = &fstest.MapFile{Data: []byte{0, 0xff}}
	files["pillar/dangling"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("nowhere")}
	files["pillar/escape"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../../secret")}
	options := pillar.Options{Roots: []string{"pillar", "more"}, Nodegroups: map[string]string{"europe": "G@region:eu"}}
	grains := parse(t, "{region: eu, url: 'http://x', ipv4: [10.0.0.5]}")
	return pillar.NewTree(files, options).Render(t.Context(), pillar.Cluster{Name: "web01", Env: "prod", Grains: grains})
}

func TestSaltFunctionsThatLookAtTheClusterAndTheTree(t *testing.T) {
	for expression, want := range map[string]string{
		"salt.match.compound('N@europe and not db*'), salt.match.compound(['web*', 'and', 'G@env:dev'])": `[true,false]`,
		"salt.match.compound('db1 and G@id:web01', minion_id='db1')":                                     `true`,
		"salt.match.glob('web*'), salt.match.glob('web*', 'db1'), salt.match.glob('7', 7)":               `[true,false,true]`,
		"salt.match.pcre('w.b'), salt.match.pcre('eb')":                                                  `[true,false]`,
		"salt.match.list('a,web01'), salt.match.list(['a', 'web01']), salt.match.list([])":               `[true,true,false]`,
		"salt.match.grain('region:E*'), salt.match.grain('url|http://x', delimiter='|')":                 `[true,true]`,
		"salt.match.grain_pcre('region:(us|eu)'), salt.match.grain_pcre('region:us')":                    `[true,false]`,
		"salt.match.ipcidr('10.0.0.0/8'), salt.match.ipcidr('10.1.0.0/16')":                              `[true,false]`,
		"salt.match.pillar('region:eu'), salt.match.pillar_pcre('region:.*')":                            `[false,false]`,

		"salt.match.filter_by({'db*': 1, 'web*': 2, '*': 3}), salt.match.filter_by({'db*': 1})":     `[2,null]`,
		"salt.match.filter_by({'default': 0, 'region:eu': 1}, 'grain')":                             `1`,
		"salt.match.filter_by({'db*': 1, 'x*': 2}, default='x*')":                                   `2`,
		"salt.match.filter_by({'a,b': 1}, tgt_type='list_', minion_id='b')":                         `1`,
		"salt.match.filter_by({'web*': {'l': [1]}}, merge={'l': [2], 'k': 3}, merge_lists=true)":    `{"l":[1,2],"k":3}`,
		"salt.match.filter_by({'web*': none}, merge={'k': 3})":                                      `{"k":3}`,
		"salt.match.filter_by({'default': {'a': 1}}, merge={'k': 3})":                               `{"a":1}`,
		"salt.match.search_by({'a': ['web*', 'N@europe'], 'b': ['db*']}), salt.match.search_by({})": `[["a","a"],null]`,
		"salt.match.ifelse('db*', 1, 'web*', 2, 3), ifelse(false, 1, true, 2, 3), ifelse(4)":        `[2,2,4]`,
		"ifelse('db*', 1, 2), ifelse('db*', 1, 2, minion_id='db1')":                                 `[2,1]`,

		"salt.pillar.file_exists('teams/app.sls'), salt.pillar.file_exists('second.sls'), salt.pillar.file_exists('logo.png')": `[true,true,true]`,
		"salt.pillar.file_exists('./app.sls'), salt.pillar.file_exists('./top.sls'), salt.pillar.file_exists('outside.sls')":   `[false,true,false]`,
		"salt.pillar.file_exists('teams'), salt.pillar.file_exists(''), salt.pillar.file_exists('dangling')":                   `[false,false,false]`,
		"salt.pillar.file_exists('top.sls', 'base'), salt.pillar.file_exists('top.sls', saltenv='prod')":                       `[true,false]`,

		"'match.glob' in salt.keys(), 'cmd.run' in salt.keys(), salt.keys() | select('match', 'pillar') | list": `[true,false,["pillar.file_exists","pillar.get"]]`,
		"salt.get('grains.get')('region'), salt.get('cmd.run'), salt.grains.get('region')":                      `["eu",null,"eu"]`,
	} {
		rendered, err := evaluate(t, expression)
		if err != nil {
			t.Errorf("%s: %v", expression, err)
		} else if got := toJSON(t, rendered.Root.Get("v")); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", expression, got, want)
		}
	}
}

func TestSaltFunctionsRefuseWhatTheyCannotAnswer(t *testing.T) {
	for expression, want := range map[string]string{
		"not salt.match.compound('web* and')":                       "it ends where a target is expected",
		"salt.match.compound('N@asia')":                             `no nodegroup "asia"`,
		"salt.match.glob(grains.missing)":                           "undefined",
		"salt.match.glob(salt.vault.read_secret('a', 'b'))":         "a secret from Vault",
		"salt.match.filter_by({'eu': 1}, 'grain')":                  "NAME:VALUE",
		"salt.match.filter_by({'a': 1}, 'grian')":                   `"grian" is not supported`,
		"salt.match.search_by({'a': 'db*'})":                        "a list of targets",
		"salt.match.data('a:b')":                                    "not supported",
		"ifelse('a', 1)":                                            "and then a default",
		"salt.pillar.file_exists('../outside.sls')":                 "outside the pillar tree",
		"salt.pillar.file_exists('/pillar/top.sls')":                "outside the pillar tree",
		"salt.pillar.file_exists('escape')":                         "leads outside the repository",
		"salt.match.search_by({'a': range(50000) | map('string')})": "steps",
	} {
		t.Run(expression, func(t *testing.T) {
			_, err := evaluate(t, expression)
			wantError(t, err, "pillar/teams/app.sls:1", want)
		})
	}
}
