package pillar_test

import (
	"fmt"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/pillar"
)

// layers is a tree whose files a.sls, b.sls and so on are merged in turn.
func layers(texts ...string) string {
	archive := topAll
	for i, text := range texts {
		archive += fmt.Sprintf("-- %c.sls --\n#!yaml\n%s\n", 'a'+i, text)
	}
	return archive
}

func TestMerging(t *testing.T) {
	join := pillar.Options{MergeLists: true}
	play(t, []scenario{
		{name: "a scalar between maps", files: layers("m: {a: 1}", "m: 0", "m: {b: 1}", "m: {c: 1}"), want: `{"m":{"b":1,"c":1}}`},
		{name: "an alias is not changed", files: layers("{m: &m {a: 1}, n: *m}", "m: {b: 1}"), want: `{"m":{"a":1,"b":1},"n":{"a":1}}`},
		{name: "null erases elsewhere", files: layers("x: {pgpillar: {a: 1}}", "x: {pgpillar: }"), want: `{"x":{"pgpillar":null}}`},
		{
			name: "null does not erase state", want: `{"pgpillar":{"users":{"a":{"comment":"x"},"password":{},"b":null}}}`,
			files: layers("pgpillar: {users: {a: {comment: x}, password: {}}}", "pgpillar: {users: {a: , password: , b: }}", "pgpillar: {users: {a: {comment: }}}", "pgpillar:"),
		},
		{
			name: "null does not erase state that is included under a key", want: `{"pgpillar":{"users":{"a":{"comment":"x"}}}}`,
			files: layers("include: [uu: {key: 'pgpillar:users'}]") + "-- uu.sls --\ninclude: [vv]\na:\n-- vv.sls --\na: {comment: x}",
		},
		{name: "a null password stays", files: layers("pgpillar: {users: {a: {password: x}}}", "pgpillar: {users: {a: {password: }}}"), want: `{"pgpillar":{"users":{"a":{"password":null}}}}`},
		{name: "lists are joined", options: join, files: layers("l: [1, {a: 1, b: 2}]", "l: ['1', 01, {b: 2, a: 1}, x, x]"), want: `{"l":[1,{"a":1,"b":2},"1","x","x"]}`},
		{name: "joined lists do not warn", options: join, files: layers("pgpillar: {l: [a]}", "pgpillar: {l: [b]}"), want: `{"pgpillar":{"l":["a","b"]}}`},
		{name: "a list that keeps every item", files: layers("pgpillar: {l: [a], m: [a]}", "pgpillar: {l: [b, a], m: {a: }}"), want: `{"pgpillar":{"l":["b","a"],"m":{"a":null}}}`},
		{
			name: "a replaced list warns in state only", files: layers("{l: [a], pgpillar: {l: [a], m: a, n: [a]}}", "{l: [b], pgpillar: {l: [b], m: [b], n: b}}"),
			want:  `{"l":["b"],"pgpillar":{"l":["b"],"m":["b"],"n":"b"}}`,
			warns: []string{`b.sls:2: "pgpillar:l" replaces the list at a.sls:2`, `b.sls:2: "pgpillar:m"`, `b.sls:2: "pgpillar:n"`},
		},
	})
}

func TestExplainListsEveryFileInOrder(t *testing.T) {
	rendered := mustRender(t, tree(layers(
		"pgpillar:\n  users:\n    app: {limit: 1, password: hunter2, 'a:b': [x, y]}",
		"include: [lib]\npgpillar: {users: {app: {limit: 3, password: {generate: true}}}}",
		"pgpillar: {users: {app: }}",
	)+"-- lib.sls --\npgpillar: {users: {app: {limit: 2}}}"), pillar.Options{})
	for key, want := range map[string]string{
		"pgpillar:users:app:limit":    `a.sls:4 1 overridden; lib.sls:1 2 overridden; b.sls:3 3 in force`,
		"pgpillar:users:app:password": `a.sls:4 "********" overridden; b.sls:3 {"generate":true} in force`,
		"pgpillar:users:app:a:b:1":    `a.sls:4 "y" in force`,
		"pgpillar:users:app": `a.sls:4 {"limit":1,"password":"********","a:b":["x","y"]} merged; lib.sls:1 {"limit":2} merged; ` +
			`b.sls:3 {"limit":3,"password":{"generate":true}} merged; c.sls:2 null ignored`,
		"pgpillar:users:app:limit:x": `"pgpillar:users:app:limit", last set at b.sls:3, has no key "x"`,
		"nope":                       `the pillar has no key "nope"`,
	} {
		if got := explain(t, rendered, key); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", key, got, want)
		}
	}
}

func explain(t *testing.T, rendered *pillar.Rendered, key string) string {
	t.Helper()
	origins, err := rendered.Explain(key)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, origin := range origins {
		lines = append(lines, fmt.Sprintf("%s %s %s", origin.Position, toJSON(t, origin.Value), origin.Effect))
	}
	return strings.Join(lines, "; ")
}

func TestExplainTellsWhatMergingDid(t *testing.T) {
	for _, c := range []struct {
		files      string
		mergeLists bool
		want       string
	}{
		{layers("k: [a]", "k: [b]"), false, `a.sls:2 ["a"] overridden; b.sls:2 ["b"] in force`},
		{layers("k: [a]", "k: [b]"), true, `a.sls:2 ["a"] merged; b.sls:2 ["b"] merged`},
		{layers("k: [a]", "k: [b]", "k: 0"), true, `a.sls:2 ["a"] overridden; b.sls:2 ["b"] overridden; c.sls:2 0 in force`},
		// What b overrides in its include never meets a.
		{layers("k: {a: 1}", "{include: [lib], k: {b: 1}}") + "-- lib.sls --\nk: 0", false, `a.sls:2 {"a":1} merged; lib.sls:1 0 overridden; b.sls:2 {"b":1} merged`},
		{layers("include: [lib]", "include: [lib]") + "-- lib.sls --\nk: 0", false, `lib.sls:1 0 in force`},
	} {
		if got := explain(t, mustRender(t, tree(c.files), pillar.Options{MergeLists: c.mergeLists}), "k"); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestMaskedShowsNoPassword(t *testing.T) {
	rendered := mustRender(t, tree(layers(`
shared: &shared hunter2
pgpillar:
  users:
    plain: {password: hunter2}
    aliased: {password: *shared}
    number: {password: 20242024}
    capital: {Password: hunter2}
    brackets: {password: [hunter2]}
    braces: {password: {hunter2}}
    mistyped: {pasword: SCRAM-SHA-256$4096:hunter2}
    none: {password: false}
    vault: {password: {vault: secret/a, key: k}}
`)), pillar.Options{})
	printed, err := yaml.Marshal(rendered.Root.Masked())
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{string(printed), toJSON(t, rendered.Root.Masked())} {
		if strings.Contains(text, canary) || strings.Contains(text, "2024") || !strings.Contains(text, "false") || !strings.Contains(text, "secret/a") {
			t.Error(text)
		}
	}
	for _, key := range []string{"shared", "pgpillar:users:brackets:password:0"} {
		if origins, _ := rendered.Explain(key); len(origins) > 0 && origins[0].Value.Kind != pillar.Hidden {
			t.Errorf("explaining %s shows %s", key, origins[0].Value.Text)
		}
	}
	if got := rendered.Root.Get("pgpillar").Get("users").Get("plain").Get("password").Text; got != canary {
		t.Errorf("masking changed the pillar: %q", got)
	}
}
