package jinja

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// runaway is a template that passes a limit, and the words that name that limit.
type runaway struct{ text, limit string }

func runaways() map[string]runaway {
	const (
		steps, memory, long, deep = "steps", "MiB of memory", "longer than 8 MiB", "deep"

		cyclic = "{% set a = [] %}{% set b = [] %}{% do a.append(a), b.append(b) %}"
		big    = "{% set s = 'a' * 1000000 %}{% set l = [0] * 500000 %}"
	)
	forever := func(body string) string {
		return "{% set n = range(100000) %}{% for i in n %}{% for j in n %}" + body + "{% endfor %}{% endfor %}"
	}
	grow := func(times, first, next string) string {
		return "{% set ns = namespace(v=" + first + ") %}{% for i in range(" + times + ") %}{% set ns.v = " + next + " %}{% endfor %}"
	}
	doubled := grow("60", "[1]", "[ns.v, ns.v]")
	var names strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&names, "{%% set v%d = 1 %%}", i)
	}
	return map[string]runaway{
		"many names":          {"{% macro m() %}" + names.String() + "{{ m() }}{% endmacro %}{{ m() }}", memory},
		"many names included": {names.String() + "{% include 'self' %}", memory},
		"empty loop":          {forever(""), steps},
		"output":              {forever("{{ 'x' * 1000 }}"), long},
		"lines":               {forever("\n\n\n\n\n\n\n\n"), memory},
		"endless macro":       {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", deep},
		"endless default":     {"{% macro m(a=m()) %}{% endmacro %}{{ m() }}", deep},
		"endless include":     {"{% include 'self' %}", deep},
		"endless recursion":   {"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", deep},
		"branching macro":     {"{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}", steps},
		"kept macros":         {"{% set l = [] %}" + forever("{% macro m() %}{% endmacro %}{% do l.append(m) %}"), memory},
		"kept loops":          {"{% set l = [] %}" + forever("{% for k in 'a' %}{% do l.append(loop) %}{% endfor %}"), memory},
		"kept methods":        {"{% set l = [] %}" + forever("{% do l.append([l.pop, l.pop, l.pop, nope, nope, nope, nope]) %}"), memory},
		"kept dicts":          {"{% set l = [] %}" + forever("{% do l.append({j: i}) %}"), memory},
		"growing list":        {"{% set l = [1] %}{% for x in l %}{% do l.extend(l) %}{% endfor %}", "items"},
		"doubling text":       {grow("99", "'a'", "ns.v ~ ns.v"), long},
		"repeated text":       {"{{ 'ab' * 9223372036854775807 }}", long},
		"repeated list":       {"{{ [1, 2] * 9223372036854775807 }}", "items"},
		"range":               {"{{ range(10 ** 18) }}", "items"},
		"width":               {"{{ '%99999999999999999999d' % 1 }}", long},
		"indent":              {"{{ ('a\n' * 10000) | indent(10000) }}", long},
		"replace":             {big + "{{ s | replace('a', s) }}", long},
		"join":                {big + "{{ l | join(s) }}", long},
		"batch":               {"{{ [1] | batch(10 ** 9, 0) | list }}", "items"},
		"searching text":      {big + forever("{% do 'ab' in s %}"), steps},
		"indexing text":       {big + forever("{% do s[5] %}"), steps},
		"recasing":            {"{% set s = 'é ' * 1000 %}" + forever("{% do s.title() %}"), steps},
		"stripping":           {big + forever("{% do s.strip(s | replace('a', 'é') ~ 'a') %}"), steps},
		"searching a list":    {big + forever("{% do 1 in l %}"), steps},
		"inserting":           {big + forever("{% do l.insert(0, l.pop(0)) %}"), steps},
		"sorting":             {"{% set l = range(9999) | list * 9 %}" + forever("{% do l.reverse(), l.sort() %}"), steps},
		"popping":             {"{% set d = dict(range(9999) | zip(range(9999))) %}" + forever("{% do d.update({j: d.pop(j, 0)}) %}"), steps},
		"floats":              {forever("{% do '%.99e' % 5e-324, 1e308 % 3e-300 %}"), steps},
		"printing floats":     {forever("{% do 1.2345678e-300 | tojson %}"), steps},
		"regex":               {big + "{{ s | regex_replace('(a*)*b|a', '') }}", steps},
		"many regexes":        {forever("{% do 'a' | regex_search('(?i)[^a]{99}' ~ j) %}"), steps},
		"folded classes":      {forever(`{% do 'a' | regex_search('(?i)' ~ '[B-\U0001e942]' * 99 ~ j) %}`), "ignoring case"},
		"huge regex":          {"{{ 'a' | regex_search('(abc){999}') }}", "repeats too much"},
		"globs":               {forever("{% do salt.grains.filter_by({'*?' * 99: 1}, 'os') %}"), steps},
		"missing files":       {forever("{% include j ~ '' ignore missing %}"), steps},
		"much YAML":           {"{% set s = '[' ~ '1,' * 100000 ~ ']' %}" + forever("{% do s | load_yaml %}"), memory},
		"much JSON":           {"{% set s = '[' ~ '0.5,' * 400000 ~ '1]' %}" + forever("{% do s | load_json %}"), steps},
		"deep JSON":           {"{{ ('[' * 5000 ~ ']' * 5000) | load_json }}", deep},
		"printing a cycle":    {cyclic + "{{ a }}", deep},
		"comparing cycles":    {cyclic + "{{ a == b }}", deep},
		"a cycle as JSON":     {cyclic + "{{ a | tojson }}", deep},
		"a cycle as YAML":     {cyclic + "{{ a | yaml(false) }}", deep},
		"merging cycles":      {"{% set d = {} %}{% do d.update(d=d) %}{{ salt.slsutil.merge(d, d) }}", deep},
		"deep list":           {grow("99999", "[]", "[ns.v]") + "{{ salt.defaults.deepcopy(ns.v) }}", deep},
		"deep key":            {grow("99999", "()", "(ns.v,)") + "{{ {ns.v: 1} }}", deep},
		"deep generators":     {grow("9999", "[1]", "ns.v | select") + "{{ ns.v | list }}", deep},
		"shared lists":        {doubled + "{{ ns.v }}", steps},
		"shared tuples":       {grow("60", "()", "(ns.v, ns.v)") + "{{ {ns.v: 1} }}", memory},
		"long chain":          {"{{ 1" + strings.Repeat(" + 1", 90_000) + " }}", deep},
		"brackets":            {"{{ " + strings.Repeat("(", 100_000) + " }}", deep},
		"signs":               {"{{ " + strings.Repeat("-", 100_000) + "1 }}", deep},
		"tags":                {strings.Repeat("{% if 1 %}", 10_000), deep},
		"tokens":              {strings.Repeat("{{1}}", 1_000_000), "tokens"},
		"long file":           {strings.Repeat("a", maxText+1), long},
	}
}

func (bad runaway) check(t testing.TB) {
	t.Helper()
	_, err := tree{"self": "{% include 'self' %}"}.environment().Render(t.Context(), &Budget{}, app(bad.text), variablesOf(t, cluster), nil)
	if fault, ok := errors.AsType[*Error](err); !ok || fault.Line < 1 || !strings.Contains(fault.Message, bad.limit) {
		t.Errorf("got %v, want a refusal that says %q", err, bad.limit)
	}
}

func TestRunawayTemplatesAreRefused(t *testing.T) {
	for name, bad := range runaways() {
		t.Run(name, func(t *testing.T) { bad.check(t) })
	}
}

// BenchmarkRefusal shows how long each refusal takes.
func BenchmarkRefusal(b *testing.B) {
	all := runaways()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				all[name].check(b)
			}
		})
	}
}

func TestRendersDrawOnOneBudget(t *testing.T) {
	env, budget := tree{}.environment(), &Budget{}
	for i := range 1000 {
		// The memory comes back each time, and the time that it took does not.
		if _, err := env.Render(t.Context(), budget, app("{% set s = 'a' * 8000000 %}"), nil, nil); err != nil {
			if i < 50 || !strings.Contains(err.Error(), "steps") || budget.Err() == nil {
				t.Errorf("render %d: %v", i, err)
			}
			return
		}
	}
	t.Error("never refused")
}

func TestTenThousandUsersAreWithinTheLimits(t *testing.T) {
	out, err := tree{}.run(t, `{% macro user(name) %}
{{ name }}:
  member_of: {{ grains.roles | map('upper') | list | tojson }}
  comment: {{ salt['grains.get']('a:b') | yaml_dquote }}
  password: {{ salt['vault.read_secret']('secret/' ~ name, 'password') }}
{% endmacro %}{% for i in range(10000) %}{{ user('app_%05d' % i) }}{% endfor %}`)
	if err != nil || strings.Count(out.Text, "member_of") != 10_000 {
		t.Error(err)
	}
}

func FuzzRender(f *testing.F) {
	c := readCorpus(f)
	for _, text := range slices.Concat(c.valid, c.invalid) {
		f.Add(text)
	}
	f.Add(readsSecret + "{% load_yaml as d %}a: [{{ s | yaml }}]{% endload %}{{ salt.grains.filter_by({'D*': d}, 'os', d) | yaml(false) }}")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := c.render(t.Context(), text)
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Line < 1 || isBug(err)) {
			t.Fatal(err)
		}
		if second, _ := c.render(t.Context(), text); second != first {
			t.Fatalf("rendered as %q, then as %q", first, second)
		}
	})
}
