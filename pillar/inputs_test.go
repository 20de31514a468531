package pillar_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/pillar"
)

const manyInputs = `
-- top.sls --
base:
  '*': [app, 'teams.*', {ignore_missing: true}, later]
  other: [other]
-- app/init.sls --
{% from "macros.jinja" import n %}{% import_yaml "data.yaml" as data %}{% include "extra.jinja" ignore missing %}
include: [.inner]
a: {{ n + data.n }}
flags: {{ [salt['pillar.file_exists']('flags/on'), salt['pillar.file_exists']('flags/off')] }}
-- flags/on --
-- app/inner.sls --
b: 1
-- macros.jinja --
{% set n = 1 %}
-- data.yaml --
n: 1
-- teams/one.sls --
c: 1
-- other.sls --
d: 1
`

func TestInputsHoldUntilSomethingThatWasLookedAtChanges(t *testing.T) {
	inputs := mustRender(t, tree(manyInputs), pillar.Options{}).Inputs
	holds := func(change func(fstest.MapFS)) bool {
		files := tree(manyInputs)
		change(files)
		return pillar.NewTree(files, pillar.Options{}).Holds(inputs)
	}
	for name, want := range map[string]bool{
		"other.sls": true, "README.md": true, "unused.sls": true, "flags/on": true, "flags/off": false,
		"top.sls": false, "app/init.sls": false, "app/inner.sls": false, "macros.jinja": false, "data.yaml": false, "teams/one.sls": false,
		"app.sls": false, "extra.jinja": false, "teams/two.sls": false, "later.sls": false, "later/init.sls": false,
	} {
		if got := holds(func(files fstest.MapFS) { files[name] = &fstest.MapFile{Data: []byte("x: 2")} }); got != want {
			t.Errorf("after writing %s, they hold: %t", name, got)
		}
	}
	for _, name := range []string{"teams/one.sls", "flags/on"} {
		if holds(func(files fstest.MapFS) { delete(files, name) }) {
			t.Errorf("they hold without %s", name)
		}
	}
	// The path decides which team a file belongs to.
	if holds(func(files fstest.MapFS) {
		files["moved.yaml"], files["data.yaml"] = files["data.yaml"], &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("moved.yaml")}
	}) {
		t.Error("they hold for the same text at another path")
	}
	if pillar.NewTree(tree(manyInputs), pillar.Options{}).Holds(pillar.Inputs{}) {
		t.Error("the zero inputs hold")
	}
}
