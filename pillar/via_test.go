package pillar_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
)

// hands lists the origins of a key, each as its file and its Via.
func hands(t *testing.T, root *pillar.Node, key string) string {
	t.Helper()
	entry := pillar.Entry{Value: root}
	for part := range strings.SplitSeq(key, ":") {
		if part == "0" {
			entry.Value = entry.Value.Items[0]
			continue
		}
		i := slices.IndexFunc(entry.Value.Entries, func(e pillar.Entry) bool { return e.Key == part })
		if i < 0 {
			t.Fatalf("no %s in %s", key, toJSON(t, root))
		}
		entry = entry.Value.Entries[i]
	}
	var lines []string
	for _, origin := range entry.Origins() {
		lines = append(lines, fmt.Sprint(origin.Position.File, " ", origin.Via))
	}
	return strings.Join(lines, "; ")
}

func TestViaNamesEveryFileWithAHand(t *testing.T) {
	const (
		topTeam = "-- top.sls --\nbase: {'*': [team]}\n"
		topCore = "-- top.sls --\nbase: {'*': [core]}\n"
		core    = "-- core.sls --\nu: {a: {k: 1}}\n"
	)
	for _, c := range []struct {
		name, files string
		links       map[string]string
		want        map[string]string
	}{
		{"a file on its own", topCore + core, nil, map[string]string{"u": "core.sls []", "u:a:k": "core.sls []"}},
		{
			"a macro", topTeam + "-- team.sls --\n{% from 'm.jinja' import user %}\nu: {{ user('a') }}\n-- m.jinja --\n{% macro user(n) %}{ {{ n }}: {k: 1} }{% endmacro %}",
			nil, map[string]string{"u:a:k": "team.sls [m.jinja]"},
		},
		{
			"a Jinja include", topTeam + "-- team.sls --\n{% set n = 'a' %}\n{% include 'part' %}\nown: 1\n-- part --\nu: {l: [{ {{ n }}: 1}]}",
			nil, map[string]string{"u": "part [team.sls]", "u:l:0:a": "part [team.sls]", "own": "team.sls [part]"},
		},
		{
			"data, however deep and whoever loaded it first",
			"-- top.sls --\nbase: {'*': [first, core]}\n-- first.sls --\n{% import_yaml 'team.yaml' as d %}\n" +
				"-- core.sls --\n{% from 'map.jinja' import d %}{% include 'absent' ignore missing %}u: {{ d }}\n" +
				"-- map.jinja --\n{% import_yaml 'team.yaml' as d %}{% import_json 'j' as j %}{% import_text 't' as t %}\n-- team.yaml --\na: 1\n-- j --\n1\n-- t --\n",
			nil, map[string]string{"u:a": "core.sls [j map.jinja t team.yaml]"},
		},
		{
			"an include, and what chose its defaults",
			topTeam + "-- team.sls --\n{% import_text 'n' as n %}include: [mid: {defaults: {n: {{ n }} }}]\nown: 1\n-- n --\na\n-- mid.sls --\ninclude: [core]\n-- core.sls --\nu: { {{ n }}: 1}",
			nil, map[string]string{"u:a": "core.sls [mid.sls n team.sls]", "own": "team.sls [n]"},
		},
		{
			"other defaults are another origin",
			topAll + "-- a.sls --\ninclude: [core: {defaults: {n: a}}]\n-- b.sls --\ninclude: [core: {defaults: {n: b}}]\n-- core.sls --\nu: { {{ n }}: 1, k: 1}",
			nil, map[string]string{"u:a": "core.sls [a.sls]", "u:b": "core.sls [b.sls]", "u:k": "core.sls [a.sls]; core.sls [b.sls]"},
		},
		{
			"other defaults for a file that is no template",
			topAll + "-- a.sls --\ninclude: [core: {defaults: {n: a}}]\n-- b.sls --\ninclude: [core: {defaults: {n: b}}]\n" + core,
			nil, map[string]string{"u:a:k": "core.sls [a.sls]; core.sls [b.sls]"},
		},
		{
			"several chains, also where a second include brings no includes",
			"-- top.sls --\nbase: {'*': [core, a, b]}\n-- a.sls --\ninclude: [mid]\n-- b.sls --\ninclude: [mid]\n-- mid.sls --\ninclude: [core]\n" + core,
			nil, map[string]string{"u": "core.sls [a.sls b.sls mid.sls]", "u:a:k": "core.sls [a.sls b.sls mid.sls]"},
		},
		{
			"a cycle", topTeam + "-- team.sls --\ninclude: [core]\nown: 1\n-- core.sls --\ninclude: [team]\nu: 1",
			nil, map[string]string{"u": "core.sls [team.sls]", "own": "team.sls [core.sls]"},
		},
		{
			"a key", topCore + "-- core.sls --\ninclude: [team: {key: 'u:a'}]\nown: 1\n-- team.sls --\ninclude: [deep]\n-- deep.sls --\nk: 1",
			nil, map[string]string{"u:a": "core.sls [deep.sls team.sls]", "u:a:k": "deep.sls [core.sls team.sls]", "own": "core.sls []"},
		},
		{
			"an alias", topTeam + "-- team.sls --\n{% include 'part' %}\nu: {<<: *x}\n-- part --\nx: &x {a: {k: 1}}",
			nil, map[string]string{"u:a:k": "part [team.sls]"},
		},
		{
			"what the top file loads", "-- top.sls --\n{% import_yaml 'names' as n %}base: {'*': {{ n }} }\n-- names --\n[core]\n" + core,
			nil, map[string]string{"u:a": "core.sls [names]"},
		},
		{
			"an included top file", "-- top.sls --\ninclude: [tops]\nbase: {'*': [core, a]}\n-- tops.sls --\nbase: {web*: [core], db*: [a]}\n-- a.sls --\nown: 1\n" + core,
			nil, map[string]string{"u:a": "core.sls [tops.sls]", "own": "a.sls []"},
		},
		{
			"a top file that takes files away", "-- top.sls --\ninclude: [tops, other]\nbase: {'*': [core], web*: [a], db*: [a]}\n-- tops.sls --\nbase: {web*: []}\n-- other.sls --\nbase: {db*: []}\n" + core,
			nil, map[string]string{"u:a": "core.sls [tops.sls]"},
		},
		{"a link to a link", topTeam + core, map[string]string{"team.sls": "hop", "hop": "core.sls"}, map[string]string{"u:a:k": "core.sls [hop team.sls]"}},
		{"a link to a folder", topTeam + "-- lib/init.sls --\nu: 1", map[string]string{"team": "lib"}, map[string]string{"u": "lib/init.sls [team]"}},
		{
			"a link to data", topCore + "-- core.sls --\n{% import_yaml 'data' as d %}u: {{ d }}\n-- team.yaml --\n1",
			map[string]string{"data": "team.yaml"}, map[string]string{"u": "core.sls [data team.yaml]"},
		},
		{"a link as the top file", "-- tops --\nbase: {'*': [core]}\n" + core, map[string]string{"top.sls": "tops"}, map[string]string{"u": "core.sls [top.sls tops]"}},
		{
			"a template that claims to be another",
			topTeam + "-- team.sls --\ninclude: [core: {defaults: {tplfile: x, tpldir: x, sls: x, slspath: x}}]\n-- core.sls --\n{% set tplfile = 'y' %}u: {via: [z]}",
			nil, map[string]string{"u:via": "core.sls [team.sls]"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var files fs.FS = tree(c.files)
			if c.links != nil {
				files = linked(t, c.files, c.links)
			}
			root := mustRender(t, files, pillar.Options{}).Root
			for key, want := range c.want {
				if got := hands(t, root, key); got != want {
					t.Errorf("%s:\ngot  %s\nwant %s", key, got, want)
				}
			}
		})
	}
}

func TestViaIsEachClustersOwn(t *testing.T) {
	files := pillar.NewTree(tree(`-- top.sls --
base: {plain: [core], 'a*': [a], b: [b], loads: [core]}
-- a.sls --
include: [core]
-- b.sls --
include: [core]
-- core.sls --
{% if grains.id == 'loads' %}{% import_text 'team' as t %}{% endif %}
u: {k: 1}
-- team --
`), pillar.Options{})
	roots := map[string]*pillar.Node{}
	for _, name := range []string{"plain", "a0", "a1", "a2", "b", "loads"} {
		rendered, err := files.Render(t.Context(), pillar.Cluster{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		roots[name] = rendered.Root
	}
	for name, want := range map[string]string{"plain": "[]", "a1": "[a.sls]", "a2": "[a.sls]", "b": "[b.sls]", "loads": "[team]"} {
		if got := hands(t, roots[name], "u:k"); got != "core.sls "+want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	// What the first cluster to come that way gets is not kept.
	if roots["a1"].Get("u") != roots["a2"].Get("u") {
		t.Error("clusters that come to a file the same way do not share its nodes")
	}
}

func TestViaUsesPathsOfTheRepository(t *testing.T) {
	root := mustRender(t, tree("-- p/top.sls --\nbase: {'*': [team]}\n-- t/team.sls --\ninclude: [core]\n-- p/core.sls --\n{% include 'part' %}\n-- t/part --\nu: 1"),
		pillar.Options{Roots: []string{"p", "t"}}).Root
	if got, want := hands(t, root, "u"), "t/part [p/core.sls t/team.sls]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExplainGivesTheViaOfAnItem(t *testing.T) {
	rendered := mustRender(t, tree(layers("l: [x]", "include: [lib]")+"-- lib.sls --\nl: [y]"), pillar.Options{MergeLists: true})
	for key, want := range map[string][]string{"l:0": nil, "l:1": {"b.sls"}} {
		if origins, err := rendered.Explain(key); err != nil || !slices.Equal(origins[0].Via, want) {
			t.Errorf("%s: got %v, %v", key, origins, err)
		}
	}
}
