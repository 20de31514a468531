package states

import (
	"slices"
	"testing"
)

func TestGlobsTreatSlashesAndBackslashesAsText(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{"a*", "a/b", true}, {`a\*`, `a\b`, true}, {`a\*`, "a*", false}, {"a?", "aя", true},
		{"[!a]", "b", true}, {"[*]", "*", true}, {"[*]", "b", false}, {"a[", "a[", true}, {"A*", "ab", false},
	} {
		if got := matchName(c.glob, c.name, false); got != c.want {
			t.Errorf("%q against %q is %t", c.glob, c.name, got)
		}
	}
}

func TestASignatureIsSplitAtItsOwnCommas(t *testing.T) {
	for text, want := range map[string][]string{
		"f()":                    {"f"},
		"f(numeric(4,2), int[])": {"f", "numeric(4,2)", "int[]"},
		`f(x)("a,(", int)`:       {"f(x)", `"a,("`, "int"},
		"f":                      {""},
		"(int)":                  {""},
		"f,g)":                   {""},
	} {
		p := parsePattern(text)
		if got := append([]string{p.routine}, p.arguments...); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestAnEscapedNameReachesWhatGlobsPassOver(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{"a[*]", "a*", true}, {"a[.]b[[]1]", "a.b[1]", true}, {"a[*]", "ab", false}, {"a*", "ab", false}, {"[ab]", "a", false}, {"[!]", "!", false},
	} {
		if got := matchName(c.glob, c.name, true); got != c.want {
			t.Errorf("%q against the hidden %q is %t", c.glob, c.name, got)
		}
	}
}
