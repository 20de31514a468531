package jinja

import (
	"strings"
	"testing"
)

// expectValues prints each key as an expression.
func expectValues(t *testing.T, cases map[string]string) {
	t.Helper()
	for expression, want := range cases {
		tree{}.expectOutputs(t, map[string]string{"{{ " + expression + " }}": want})
	}
}

func TestSaltTagsLoadData(t *testing.T) {
	tree{
		"d.yaml":    "os: {{ grains.os }}\nlocal: {{ local | default(0) }}\n",
		"d.json":    `{"b": 1, "a": [true]}`,
		"empty":     "",
		"catalogue": "{% import_yaml 'd.yaml' as d %}{% load_json as j %}[1]{% endload %}",
	}.expectOutputs(t, map[string]string{
		"{% set local = 1 %}{% import_yaml 'd.yaml' as d %}{{ d }}":              "{'os': 'Debian', 'local': 0}",
		"{% set local = 1 %}{% import_yaml 'd.yaml' as d with context %}{{ d }}": "{'os': 'Debian', 'local': 1}",
		"{% import_json 'd.json' as d %}{{ d }}":                                 "{'b': 1, 'a': [True]}",
		"{% import_text 'd.yaml' as d %}{{ [d] }}":                               `['os: Debian\nlocal: 0']`,
		"{% import_yaml 'empty' as d %}{{ d }}":                                  "None",
		"{% load_yaml as a, b %}[{{ 1 + 1 }}, x]{% endload %}{{ a + 1 }}{{ b }}": "3x",
		"{% load_text as t %} a {% endload %}[{{ t }}]":                          "[ a ]",
		"{% from 'catalogue' import d, j %}{{ d.os, j }}":                        "('Debian', [1])",
		"{% import 'd.yaml' as m %}{{ (m | load_yaml).os }}":                     "Debian",

		"{% import_yaml 'd.yaml' as a %}{% do a.clear() %}{% import_yaml 'd.yaml' as b %}{{ b.os }}": "Debian",
	})
}

func TestSaltFunctionsLookUpPaths(t *testing.T) {
	expectValues(t, map[string]string{
		"salt['grains.get']('a:b'), salt.grains.get('a:x'), salt['grains'].get('os:x', 1)":         "('deep', '', 1)",
		"salt.grains.get('roles:1'), salt.grains.get('roles:2', 0), salt.grains.get('disks:size')": "('db', 0, 5)",
		"salt.grains.get('a/b', delimiter='/'), salt.grains.get('disks:0:size')":                   "('deep', 5)",
		"salt.grains.has_value('a:b'), salt.grains.has_value('b'), salt.grains.items().os":         "(True, False, 'Debian')",
		"salt['pillar.get']('a:b', {'x': 1}, merge=true), salt.pillar.get('a'), pillar":            "({'x': 1}, '', {})",
		"salt.config.get('id'), salt.config.get('os'), salt.config.get('x', 1)":                    "('web01', 'Debian', 1)",
		"{80: {true: {1.5: 'x'}}} | traverse('80:yes:1.5'), {} | traverse('a')":                    "('x', None)",
		"salt['cmd.run'] is defined, 'cmd.run' in salt, 'grains.get' in salt":                      "(False, False, True)",
		"salt.log.error('x'), salt.slsutil.boolstr(1), salt.slsutil.boolstr('', 'on', 'off')":      "(True, 'true', 'off')",
	})
}

func TestFilterByChoosesOnAGrain(t *testing.T) {
	expectValues(t, map[string]string{
		"salt.grains.filter_by({'Red*': 1, 'D[!x]b*': 2, 'Debian': 3}, 'os')":                  "2",
		"salt.grains.filter_by({'db': 1, 'web': 2}, grain='roles')":                            "2",
		"salt.grains.filter_by({'db': 1, 'web': none}, grain='roles')":                         "1",
		"salt.grains.filter_by({'*': 1, 'default': 2})":                                        "2",
		"salt.grains.filter_by({'x': 1}, 'os', default='x'), salt.grains.filter_by({})":        "(1, None)",
		"salt.grains.filter_by({}, merge={'a': 1}), salt.grains.filter_by({'b': 1}, base='b')": "({'a': 1}, 1)",

		"salt.grains.filter_by({'all': {'a': {'x': 1}}, 'Debian': {'a': {'y': 2}}}, 'os', {'a': {'x': 3}}, base='all')": "{'a': {'x': 3, 'y': 2}}",
	})
}

func TestMergingFollowsSalt(t *testing.T) {
	const given = "{% set a = {'d': {'x': 1}, 'l': [1, 2]} %}{% set b = {'d': {'y': 2}, 'l': [2, 3]} %}"
	const before, after = "{'d': {'x': 1}, 'l': [1, 2]}", "{'d': {'x': 1, 'y': 2}, 'l': [2, 3]}"
	const replaced = "{'d': {'y': 2}, 'l': [2, 3]}"
	tree{}.expectOutputs(t, map[string]string{
		given + "{{ salt.slsutil.merge(a, b) }}{{ a }}":                  after + before,
		given + "{{ salt.slsutil.merge(a, b, merge_lists=true).l }}":     "[1, 2, 3]",
		given + "{{ salt.slsutil.merge(a, b, strategy='overwrite') }}":   replaced,
		given + "{{ salt.slsutil.merge_all([a, b]) }}{{ a }}":            after + before,
		given + "{% do salt.slsutil.update(a, b) %}{{ a }}":              after,
		given + "{{ salt.slsutil.update(a, b, false) }}":                 replaced,
		given + "{% do salt.defaults.merge(a, b) %}{{ a }}":              after,
		given + "{{ salt.defaults.merge(a, b, in_place=false) }}{{ a }}": after + before,
		given + "{{ salt.defaults.merge(a, none) }}":                     before,
		given + "{% do salt.defaults.deepcopy(a).d.clear() %}{{ a }}":    before,
	})
}

func TestPillarGetWithMergeCopiesItsDefault(t *testing.T) {
	tree{}.expectOutputs(t, map[string]string{
		"{% set d = {'a': []} %}{% do salt.pillar.get('x', d, merge=true).a.append(1) %}{{ d }}": "{'a': []}",
		"{% set d = {'a': []} %}{% do salt.pillar.get('x', d).a.append(1) %}{{ d }}":             "{'a': [1]}",
		"{{ salt.pillar.get('x', [1], true, merge_nested_lists=true) }}":                         "[1]",
	})
}

func TestNoneCannotBeMergedIntoInPlace(t *testing.T) {
	tree{}.expectErrors(t, map[string]string{"{% do salt.defaults.merge(none, {'a': 1}) %}": `needs a dict for "dest"`})
	expectValues(t, map[string]string{"salt.defaults.merge(none, {'a': 1}, in_place=false)": "{'a': 1}"})
}

func TestAddressFilters(t *testing.T) {
	const mixed = "['FD00:0::1', 'db', '10.0.0.5/24', '8.8.8.8', '10.0.0.256', '10.0.0.1/33', none]"
	expectValues(t, map[string]string{
		mixed + " | ipwrap":                                         "['[fd00::1]', 'db', '10.0.0.5/24', '8.8.8.8', '10.0.0.256', '10.0.0.1/33', None]",
		mixed + " | ipaddr":                                         "['10.0.0.5/24', '8.8.8.8', 'fd00::1']",
		mixed + " | ipaddr('private')":                              "['10.0.0.5/24', 'fd00::1']",
		mixed + " | ipv4(options='public')":                         "['8.8.8.8']",
		mixed + " | map('is_ipv6') | select | list":                 "[True]",
		"'::1' | ipwrap, '::1' | ipv4, '::1' | ipv6, 'db' | ipaddr": "('[::1]', None, '::1', None)",
		"'::1' | is_ip('lo, private'), '192.0.2.1' | is_ipv4('private'), '100.64.0.1' | is_ip('private')": "(True, True, False)",
	})
	for _, use := range []string{
		"'::1/64' | ipwrap", "1 | is_ip", "'::1' | ipaddr('privat')", "'10.0.0.1/255.0.0.0' | is_ip", "'::ffff:10.0.0.1' | ipv6", "'2002::1' | ipv6('public')",
	} {
		tree{}.expectErrors(t, map[string]string{"{{ " + use + " }}": "not supported"})
	}
}

func TestSaltFilters(t *testing.T) {
	expectValues(t, map[string]string{
		"['a', 'A', 'a', [1], [1], 1, 1.0] | unique, ['b', 'b'] | map('upper') | unique | list": "(['a', 'A', [1], 1], ['B'])",
		"[1, 2, 2] | union([3, 1]), [1, 2] | intersect([2, 3])":                                 "([1, 2, 3], [2])",
		"[1, 2, 1] | difference([2]), [1, 2] | symmetric_difference([2, 3])":                    "([1], [1, 3])",
		"['Yes', 'on', 2, -1, 1.5, none, [0]] | map('to_bool') | list":                          "[True, False, True, False, False, False, True]",
		"'a' | sequence, [1] | sequence, [] | is_list, () is list":                              "(['a'], [1], True, False)",
		"['b', 'C', 'a'] | sorted_ignorecase, 'ab' is match('a'), 'ab' is match('b')":           "(['a', 'b', 'C'], True, False)",
		"'é' | base64_encode, 'w6k=' | base64_decode, ('' | md5)[:4], ('' | sha256)[:4]":        "('w6k=', 'é', 'd41d', 'e3b0')",
		"[none, true, 1e16, 'no'] | map('yaml_encode') | join(' ') ~ (\"it's\" | yaml_squote)":  `null true 1.0e+16 "no"'it''s'`,
		"{'b': [1, 'on'], 'a': {'x': none}, 'c': '64MB'} | yaml":                                "{a: {x: null}, b: [1, 'on'], c: 64MB}",
		"{'b': [{'x': 1, 'y': []}, [2]], 'a': {'x': 'y'}} | yaml(false)":                        "a:\n  x: y\nb:\n- x: 1\n  y: []\n- - 2",
	})
}

const readsSecret = `{% set s = salt['vault.read_secret']('secret/a b', 'pass:word') %}{% set whole = salt.vault.read_secret('secret/a b') %}`

func TestASecretIsPassedOnAsAReference(t *testing.T) {
	for _, use := range []string{
		"{{ s }}", "{{ whole['pass:word'] }}", "{{ whole.get('pass:word') }}", "{{ s | yaml }}", "{{ s | tojson }}", "{{ s | yaml_encode }}",
		"{{ s | default('x', true) | string }}", "{{ s if s != none and s is string }}", "{{ '%s' % s }}", "{{ '{}'.format(s) ~ '' }}",
		"{% macro m(p) %} {{ p }} {% endmacro %}{{ m(s) | indent | trim }}", "{% load_yaml as d %}p: {{ s }}{% endload %}{{ d.p }}",
		"{{ salt.slsutil.merge({}, {'p': s}).p }}",
	} {
		out, err := tree{}.run(t, readsSecret+use)
		if err != nil {
			t.Errorf("%s: %v", use, err)
			continue
		}
		scalar, _ := parseYAML(out.Text)
		text, _ := scalar.(String)
		if ref, ok := ParseReference(string(text)); !ok || ref != (Reference{"secret/a b", "pass:word"}) {
			t.Errorf("%s gave %s", use, out.Text)
		}
	}
}

func TestASecretCannotBeExaminedOrChanged(t *testing.T) {
	for _, use := range []string{
		"s | upper", "s | length", "s[0]", "s[1:]", "s == 'x'", "[s] == ['x']", "s < 'x'", "'a' in s", "s in ['a']", "s.split('_')", "s * 2", "s | list",
		"s | int", "s | md5", "s | base64_encode", "s | regex_replace('a', 'b')", "('x' ~ s) | replace('a', 'b')", "[s] | lower", "{s: 1}",
		"'%.3s' % s", "'{:99}'.format(s)", "s | trim('d')", "[s, 'a'] | sort", "s | to_bool", "s | truncate(9)", "s | first", "s is match('a')",
	} {
		tree{}.expectErrors(t, map[string]string{readsSecret + "{{ " + use + " }}": "not examined or changed"})
	}
	for _, use := range []string{"whole", "whole | list", "whole.items()", "'a' in whole", "whole.get('a', 'b')", "salt.vault.read_secret('a', 'b', default='c')"} {
		tree{}.expectErrors(t, map[string]string{readsSecret + "{{ " + use + " }}": "not supported"})
	}
}

func TestOnlyAWholePlaceholderIsAReference(t *testing.T) {
	whole := string(Reference{"a", "b"}.placeholder())
	for _, text := range []string{"x" + whole, whole + "x", whole + whole, strings.TrimSuffix(whole, placeholderSuffix)} {
		if _, ok := ParseReference(text); ok || !HasReference(text) {
			t.Errorf("%s was misread", text)
		}
	}
}
