package pillar_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
)

// numbered repeats a format with the arguments 0 and 1, 1 and 2, and so on.
func numbered(format string, count int) string {
	var out strings.Builder
	for i := range count {
		fmt.Fprintf(&out, format+"%.0[3]s", i, i+1, "")
	}
	return out.String()
}

type excess struct {
	name, says string
	// app is app.sls, and then any further files.
	app func() string
}

func excesses() []excess {
	const mib = 1 << 20
	repeat := strings.Repeat
	aliases := "l0: &l0 [x, x, x, x]\n" + numbered("l%[2]d: &l%[2]d [*l%[1]d, *l%[1]d, *l%[1]d, *l%[1]d]\n", 7)
	return []excess{
		{"file", "limit of 8 MiB", func() string { return repeat("#", 8*mib) }},
		{"separators", "limit of 120000 keys", func() string { return "a: {" + repeat("a,", 3*mib) + "}" }},
		{"dense files", "limit of 250000 keys", func() string {
			return "include: ['f*']\n" + numbered("-- f%d.sls --\na: ["+repeat("a: ,", 59_000)+"]\n", 5)
		}},
		{"wide files", "limit of 88 MiB of memory", func() string {
			return "include: ['f*']\n" + numbered("-- f%d.sls --\n"+numbered("k%d: v\n", 119_000), 3)
		}},
		{"nesting", "limit of 100 levels", func() string { return "a: " + repeat("[", 5000) + repeat("]", 5000) }},
		{"nesting past the parser's limit", "limit of 100 levels", func() string { return "a: " + repeat("[", 100_000) }},
		{"nesting in JSON", "limit of 100 levels", func() string { return "#!json\n" + repeat("[", 5000) + repeat("]", 5000) }},
		{"nesting by aliases", "limit of 100 levels", func() string { return "l0: &l0 x\n" + numbered("l%[2]d: &l%[2]d [*l%[1]d]\n", 200) }},
		{"nesting by a key", "limit of 100 levels", func() string { return "include: [app: {key: " + repeat("k:", 500) + "k}]" }},
		{"aliases", "every use of an alias", func() string { return aliases + "z: [" + repeat("*l7, ", 99) + "]" }},
		{"aliases of text", "limit of 16 MiB", func() string { return "a: &a " + repeat("x", mib) + "\nb: [" + repeat("*a, ", 99) + "]" }},
		{"merge keys", "every use of an alias", func() string {
			return "l0: &l0 {a: 1}\n" + numbered("l%[2]d: &l%[2]d {<<: [*l%[1]d, *l%[1]d]}\n", 40)
		}},
		{"imported aliases", "every use of an alias", func() string {
			return "{% import_yaml 'a.yaml' as a %}\n-- a.yaml --\n" + aliases + "z: [" + repeat("*l7, ", 99) + "]"
		}},
		{"large files", "limit of 16 MiB", func() string { return "include: ['f*']\n" + numbered("-- f%d.sls --\n# "+repeat("x", 7*mib)+"\n", 3) }},
		{"chain of includes", "deeper than the limit of 50", func() string {
			return "include: [f0]\n" + numbered("-- f%d.sls --\ninclude: [f%d]\n", 60)
		}},
		{"doubling includes", "limit of 20000 times", func() string {
			return "include: [f0]\n" + numbered("-- f%[1]d.sls --\ninclude: [f%[2]d: {key: a}, f%[2]d: {key: b}]\n", 40) + "-- f40.sls --\nv: 1"
		}},
		{"repeated merging", "limit of 500000 steps", func() string {
			return "include: [f0]\n" + numbered("-- f%d.sls --\ninclude: [f%d]\nv: 1\n", 40) + "-- f40.sls --\n" + numbered("k%d: v\n", 100_000)
		}},
		{"endless templates", "more than", func() string {
			return "include: ['f*']\n" + numbered("-- f%d.sls --\n{%% for a in range(9999) %%}{%% for b in range(9999) %%}{%% endfor %%}{%% endfor %%}\n", 30)
		}},
		{"many slow templates", "limit of 6000000 steps", func() string {
			return "include:\n" + numbered("  - f: {defaults: {n: %d}}\n", 5000) + "-- f.sls --\n{% for a in range(300) %}{% for b in range(300) %}{% endfor %}{% endfor %}"
		}},
		{"targets", "limit of 250000 words", func() string {
			return "-- top.sls --\nbase:\n" + numbered("  E@%d.{999}: [app]\n", 30_000)
		}},
		{"template output", "8 MiB", func() string { return "{% for a in range(99999) %}# {{ 'x' * 9999 }}\n{% endfor %}" }},
	}
}

func TestExcessIsRefused(t *testing.T) {
	for _, c := range excesses() {
		t.Run(c.name, func(t *testing.T) {
			_, err := render(t, tree(topApp+"-- app.sls --\n"+c.app()), pillar.Options{})
			wantError(t, err, "", c.says)
		})
	}
}

func TestLargeTreesAreWithinTheLimits(t *testing.T) {
	users := "#!yaml|gpg\npgpillar:\n  users:\n" + numbered("    u%d:\n      member_of: [a, b]\n      password: "+block+"\n", 10_000)
	teams := numbered("-- teams/t%[1]d.sls --\ninclude: [common]\npgpillar: {users: {t%[1]d: {}}}\n", 1000)
	common := "-- common.sls --\npgpillar:\n  groups:\n" + numbered("    g%d: {inherit: yes}\n", 200)
	root := mustRender(t, tree("-- top.sls --\nbase: {'*': [app, 'teams.*']}\n-- app.sls --\n"+users+teams+common), pillar.Options{}).Root
	if got := len(root.Get("pgpillar").Get("users").Entries); got != 11_000 {
		t.Errorf("got %d users", got)
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, c := range excesses() {
		b.Run(c.name, func(b *testing.B) {
			files := tree(topApp + "-- app.sls --\n" + c.app())
			for b.Loop() {
				if _, err := render(b, files, pillar.Options{}); err == nil {
					b.Fatal("not refused")
				}
			}
		})
	}
}
