package pillar_test

import "testing"

func TestJinjaThatThePipelineDoesNotRun(t *testing.T) {
	app := func(text string) string { return topApp + "-- app.sls --\n" + text + "\n" }
	warning := func(line, pipeline string) []string {
		return []string{"app.sls:" + line + ": this looks like Jinja, but #!" + pipeline + " runs none and takes it as text; make #!jinja|" + pipeline + " the first line"}
	}
	play(t, []scenario{
		{name: "in a key", files: app("#!yaml|gpg\na: 1\nb_{{ x }}: 2"), want: `{"a":1,"b_{{ x }}":2}`, warns: warning("3", "yaml|gpg")},
		{name: "in quotes, after a hash", files: app("#!yaml\na: 'x #{{x}}'"), want: `{"a":"x #{{x}}"}`, warns: warning("2", "yaml")},
		{name: "in JSON", files: app(`#!json` + "\n" + `{"a": "{{ x }}"}`), want: `{"a":"{{ x }}"}`, warns: warning("2", "json")},
		{name: "a condition in a comment", files: app("#!yaml\n# {% if dev %}\na: 1\n# {% endif %}"), want: `{"a":1}`, warns: warning("2", "yaml")},
		{name: "where it breaks the YAML", files: app("#!yaml|gpg\n{% set a = 1 %}\na: 1"), at: "app.sls:2", want: "make #!jinja|yaml|gpg the first line"},
		{name: "a value in a comment", files: app("#!yaml\n# {{ x }}\na: 'b' # {{ x }}"), want: `{"a":"b"}`},
		{name: "other braces", files: app("#!yaml\na: ['{{ .Name }}',\n 'p{{w{%d',\n \"\\x7b{ x }}\"]"), want: `{"a":["{{ .Name }}","p{{w{%d","{{ x }}"]}`},
		{name: "kept raw", files: app("a: '{% raw %}{{ x }}{% endraw %}'"), want: `{"a":"{{ x }}"}`},
	})
}
