package jinja

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const cluster = `{"grains": {"os": "Debian", "roles": ["web", "db"], "a": {"b": "deep"}, "disks": [{"size": 5}]}, "opts": {"id": "web01"}}`

// run renders app.sls among the files.
func (files tree) run(t *testing.T, text string) (*Output, error) {
	t.Helper()
	return files.environment().Render(t.Context(), &Budget{}, app(text), variablesOf(t, cluster), nil)
}

// expectOutputs renders each key and compares it with its value.
func (files tree) expectOutputs(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if out, err := files.run(t, text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if out.Text != want {
			t.Errorf("%s\n got %s\nwant %s", text, out.Text, want)
		}
	}
}

// expectErrors renders each key and looks for its value in the error.
func (files tree) expectErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		_, err := files.run(t, text)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestOutputLinesPointAtWhatAPersonWouldEdit(t *testing.T) {
	files := tree{
		"lib.jinja": "{% macro user(n) %}\n{{ n }}:\n  login: true{% endmacro %}",
		"part.sls":  "{# about #}\npart: 1\n",
	}
	out, err := files.run(t, `{% from 'lib.jinja' import user -%}
{#
#}first: {{
  1 }}
{% for i in [1, 2] -%}
  n{{ i }}: x
{% endfor -%}
{{ user('macro') }}
{% include 'part.sls' %}
nested:
{% filter indent(2) %}{% include 'part.sls' %}{% endfilter %}
  {% if true
  %}late: 1{% endif %}
`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, line := range strings.Split(out.Text, "\n") {
		if at := out.Position(i + 1); line != "" {
			got = append(got, fmt.Sprintf("%s:%d %s", at.File, at.Line, line))
		}
	}
	want := []string{
		"app.sls:3 first: 1", "app.sls:6 n1: x", "app.sls:6 n2: x", "app.sls:8 macro:", "app.sls:8   login: true",
		"part.sls:2 part: 1", "app.sls:10 nested:", "part.sls:2   part: 1", "app.sls:13   late: 1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if before, after := out.Position(0), out.Position(1000); before.Line != 3 || after.Line != 13 {
		t.Errorf("lines out of range are at %v and %v", before, after)
	}
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	tree{
		"lib.jinja": "\n{% macro m() %}\n{{ 1 // 0 }}{% endmacro %}",
		"bad.jinja": "\n\n{{ ) }}",
		"bad.yaml":  "{% for i in range(5) %}\nk{{ i }}: 1{% endfor %}\nb: !fault x",
		"bad.json":  "{\n\"a\": 1,\n}",
	}.expectErrors(t, map[string]string{
		"\n{{ grains.a['x'].y }}":                      "app.sls:2: grains.a['x'] is undefined",
		"{% set k = 'z' %}{{ grains[k] }}":             "app.sls:1: grains[k] is undefined",
		"{% set x = typo %}\n{{ x }}":                  "app.sls:1: typo is undefined",
		"{{ [\n1,\n2 + none] }}":                       `app.sls:3: "+" between an integer and none`,
		"{% from 'lib.jinja' import m %}{{ m() }}":     "lib.jinja:3: division by zero",
		"{% from 'lib.jinja' import n %}{{ n }}":       "app.sls:1: n is not defined by the file",
		"{% include 'bad.jinja' %}":                    `bad.jinja:3: expected an expression, found ")"`,
		"{% import_yaml 'bad.yaml' as x %}":            "bad.yaml:3: faulty YAML",
		"{% import_json 'bad.json' as x %}":            "bad.json:3: this is not valid JSON",
		"{% load_yaml as x %}\n!fault x{% endload %}":  "app.sls:2: faulty YAML",
		"\n{% import 'nope.jinja' as x %}":             `app.sls:2: there is no file "nope.jinja"`,
		"\n{% for x in [] %}\n":                        `app.sls:2: "for" is never closed with "endfor"`,
		"{% if 1 %}\n{% endfor %}":                     `app.sls:2: unexpected "endfor"; the "if" on line 1 needs "endif" first`,
		"{% if 1 }}":                                   `the tag opened on line 1 ends with "%}"`,
		"a\n{{ x\n\n":                                  `app.sls:2: the tag is never closed`,
		"{{ “a” }}":                                    "unexpected character U+201C",
		"{{ raise('no owner\n') }}":                    `the template raised "no owner\n"`,
		"{% import_text '../outside.txt' as x %}":      `"../outside.txt" is outside the pillar tree`,
		"{% include 'a/../../x' ignore missing %}":     "is outside the pillar tree",
		"{% include '/etc/hostname' ignore missing %}": "is outside the pillar tree",
	})
}

func TestWhatIsUnsupportedIsNamed(t *testing.T) {
	tree{}.expectErrors(t, map[string]string{
		"{% extends 'x' %}":                        "the tag extends is not supported",
		"{{ [1] | random }}":                       "the filter random is not supported",
		"{{ [1] | map('dns_check') | list }}":      `the filter "dns_check" is not supported`,
		"{{ 1 is escaped }}":                       "the test escaped is not supported",
		"{{ grains.os.encode() }}":                 "the method grains.os.encode is not supported",
		"{{ lipsum() }}":                           "lipsum is not supported",
		"{{ salt['cmd.run']('true') }}":            `"cmd.run" is not supported: templates run no commands`,
		"{{ salt.random.get_str() }}":              `"random.get_str" is not supported: a commit must always render the same`,
		"{{ [1] | max(attribute='a') }}":           `the argument "attribute"`,
		"{{ 2 ** 64 }}":                            "beyond 64 bits is not supported",
		"{{ grains.keys() }}":                      `printing the keys of a dict is not supported; add "| list"`,
		"{{ (1, 1) | unique }}":                    "printing a set is not supported",
		"{{ grains.items }}":                       "write x['items']",
		"{{ 'a' | regex_search('(?=a)') }}":        "look-around is not supported",
		`{{ 'aa' | regex_search('(a)\\1') }}`:      "back-reference",
		`{{ 'é' | regex_search('\\w') }}`:          "outside ASCII is not supported",
		"{{ salt.slsutil.merge({}, {}, 'list') }}": "merge strategy",
	})
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for _, use := range []string{
		"v + 1", "v()", "v.nope", "v[v]", "grains[v]", "{}.pop(v)", "[].index(v)", "'a'.index(v)", "v | abs", "'%d' % v", "v % 1",
		"v | load_json", "'a' | regex_search(v ~ '(')", "'a' | regex_replace('a', '\\\\g<' ~ v ~ '>')", "range(v)", "(v ~ '{').format()",
		"v < 1", "v | base64_decode", "1 | round(0, v)", "'{:d}'.format(v)", "1 'hunter2'", "1 hunter2",
	} {
		if _, err := (tree{}).run(t, "{% set v = 'hunter2' %}{{ "+use+" }}"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", use, err)
		}
	}
}

func TestRelativeImportsAndLocationsFollowTheFile(t *testing.T) {
	files := tree{
		"a/b/near.jinja": "{% include '../up.jinja' %}",
		"a/up.jinja":     "up",
		"lib/x/dir":      "{{ tpldir }} {{ tplfile }} {{ tpldot }} {{ slspath }}",
	}
	out, err := files.environment().Render(t.Context(), &Budget{}, Source{"a/b/init.sls", "root/a/b/init.sls", `{% include './near.jinja' %}
{{ tpldir }} {{ slsdotpath }} {{ slscolonpath }} {{ sls_path }}
{% import_text 'lib/x/dir' as own %}{{ own }}
{% include 'lib/x/dir' %}`}, nil, nil)
	want := "up\na/b a.b a:b a_b\nlib/x lib/x/dir lib.x a/b\na/b a/b/init.sls a.b a/b"
	if err != nil || out.Text != want {
		t.Errorf("got %v, %v", out, err)
	}
	files.expectOutputs(t, map[string]string{"{{ tpldir, slspath, tpldot }}": "('.', '', '')"})
}

func TestAnUnreadableFileIsNotMissing(t *testing.T) {
	env := &Environment{Load: func(string) (Source, error) { return Source{}, errors.New("permission denied") }}
	_, err := env.Render(t.Context(), &Budget{}, app("{% include 'x' ignore missing %}"), nil, nil)
	if err == nil || err.Error() != `app.sls:1: cannot read "x": permission denied` {
		t.Error(err)
	}
}

func TestRendersDoNotSeeEachOthersChanges(t *testing.T) {
	env, variables, shared := tree{"lib": "{% set l = [] %}"}.environment(), variablesOf(t, cluster), NewList()
	env.ParseYAML = func(*Budget, string, string) (Value, error) { return shared, nil }
	source := app(`{% from 'lib' import l %}{% set y = '' | load_yaml %}
		{%- do l.append(1), y.append(1), grains.roles.append(1), pillar.setdefault('p', []).append(1) %}{{ l, y, grains.roles, pillar }}`)
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			out, err := env.Render(t.Context(), &Budget{}, source, variables, nil)
			if err != nil || out.Text != "([1], [1], ['web', 'db', 1], {'p': [1]})" {
				t.Errorf("got %v, %v", out, err)
			}
		})
	}
	group.Wait()
}

func TestASyntaxErrorIsReportedOnEveryRender(t *testing.T) {
	env := tree{}.environment()
	for range 2 {
		if _, err := env.Render(t.Context(), &Budget{}, app("{{"), nil, nil); err == nil || !strings.Contains(err.Error(), "never closed") {
			t.Error(err)
		}
	}
}

func TestCancellingStopsARender(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env := &Environment{Load: func(string) (Source, error) {
		cancel()
		return Source{}, nil
	}}
	_, err := env.Render(ctx, &Budget{}, app("{% include 'x' %}{% for i in range(99999) %}{% endfor %}"), nil, nil)
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func BenchmarkRenderHundredUsers(b *testing.B) {
	env, variables := tree{"lib.jinja": `{% macro user(name, limit=10) %}
    {{ name }}:
      connection_limit: {{ limit }}
      member_of: {{ grains.roles | map('upper') | list | tojson }}
{%- endmacro %}`}.environment(), variablesOf(b, cluster)
	source := app(`{% from 'lib.jinja' import user %}
pgpillar:
  users:
{%- for i in range(100) %}{{ user('app_%03d' % i, limit=50 if salt['grains.get']('a:b') == 'deep' else 5) }}{% endfor %}
`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := env.Render(b.Context(), &Budget{}, source, variables, nil); err != nil {
			b.Fatal(err)
		}
	}
}
