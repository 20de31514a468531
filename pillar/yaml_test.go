package pillar_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/pgpillar/pgpillar/pillar"
)

// canary stands where a secret might, and must be in no message.
const canary = "hunter2"

// wantError checks that err is an *Error at a position and says something.
func wantError(t *testing.T, err error, position, says string) {
	t.Helper()
	fault, ok := errors.AsType[*pillar.Error](err)
	if !ok {
		t.Fatalf("got %v, want an error at %s", err, position)
	}
	if position != "" && fault.Position.String() != position || !strings.Contains(fault.Message, says) {
		t.Errorf("got %q, want %s: ...%s...", err, position, says)
	}
	if strings.Contains(err.Error(), canary) {
		t.Errorf("%q quotes a secret", err)
	}
}

func TestYAMLIsTypedAsInSalt(t *testing.T) {
	for text, want := range map[string]string{
		"":                                             `null`,
		"# nothing\n---\n":                             `null`,
		"[yes, No, ON, off, y, n, yEs]":                `[true,false,true,false,"y","n","yEs"]`,
		"[~, null, None, '', 'yes']":                   `[null,null,"None","","yes"]`,
		"[0644, 000, 089, -010, 0o7, 1_000]":           `[644,0,"089",-8,"0o7",1000]`,
		"[0x1F, 0b11, +5, 12:30, 12:61]":               `[31,3,5,750,"12:61"]`,
		"[1.10, 1., .5, 1e3, 1.0e+3, 1.0e3]":           `[1.1,1.0,0.5,"1e3",1000.0,"1.0e3"]`,
		"[.inf, 1.0e+20, 1.2.3]":                       `[".inf",1.0e+20,"1.2.3"]`,
		"12345678901234567890123":                      `"12345678901234567890123"`,
		"[2024-01-02, 2030-01-01T18:00:00Z]":           `["2024-01-02","2030-01-01T18:00:00Z"]`,
		"[!!str 1, !!int '2', !!float 3]":              `["1",2,3.0]`,
		"{z: 1, 007: 2, no: 3, '<<': <&>}":             `{"z":1,"007":2,"no":3,"<<":"<&>"}`,
		"[&a {x: 1, y: 1}, {z: 1, <<: *a, y: 2}]":      `[{"x":1,"y":1},{"x":1,"z":1,"y":2}]`,
		"[&a {x: 1}, &b {x: 2, y: 2}, {<<: [*a, *b]}]": `[{"x":1},{"x":2,"y":2},{"y":2,"x":1}]`,
		"[&k name, {*k : 1}]":                          `["name",{"name":1}]`,
	} {
		if got := toJSON(t, parse(t, text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestScalarsKeepTheirSpellingAndLine(t *testing.T) {
	root := parse(t, "a: 1.10\n\nb:\n  - 0644\n")
	a, b := root.Get("a"), root.Get("b").Items[0]
	if got := fmt.Sprintf("%s %s %s %s", a.Text, a.Position, b.Text, b.Position); got != "1.10 f.yaml:1 0644 f.yaml:4" {
		t.Error(got)
	}
}

func TestBadYAMLIsRefusedAtItsLine(t *testing.T) {
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{"a: 1\nb: 2\n'a': 3\n", 3, `duplicate key "a", first set at f.yaml:1`},
		{"a: 1\n---\nb: 2\n", 2, "second YAML document"},
		{"a: 1\nb: !vault x\n", 2, `"!vault"`},
		{"a: !!binary aGk=\n", 1, `"!!binary"`},
		{"a: !!int hunter2\n", 1, "!!int"},
		{"a: 1\nb: !hunter2\n", 2, "put quotes"},
		{"password: !hunter2 x\n", 1, "put quotes"},
		{"a: 1\nb: 2\nc: *hunter2\n", 3, "alias"},
		{"a: &x [*x]\n", 1, "contains it"},
		{"a: 1\nb: {<<: hunter2}\n", 2, "takes a map"},
		{"a: 1\nb: {{ hunter2 }}\n", 2, "cannot be a key"},
		{"x: 0\na:\n  b:\n    c: 1\n    d: 2\n   e: hunter2\n", 6, "indentation"},
		{"x: 0\na:\n  - 1\n  - 2\n  b: 3\n", 5, "indentation"},
		{"a: hunter2: x\n", 1, "mapping values"},
		{"a: 1\nb: @hunter2\n", 2, "quotes"},
		{"a:\n  b: 1\n\tc: 2\n", 3, "tabs"},
		{"a:\n\tb: 1\n", 2, "tabs"},
		{"a: 1\nb: 'hunter2\nc: 1\n", 2, "close the quote"},
		{"a: 1\nb: [x, hunter2\nc: 1\n", 2, "near f.yaml:3"},
		{"a: 1\nhunter2\nc: 1\n", 2, "colon"},
		{"a: 1\nb: \"hunter2\\q\"\n", 2, "escape"},
		{"a: 1\nb: hunter2\x1b\n", 2, "invisible"},
		{"a: 1\nb: caf\xe9\n", 2, "UTF-8"},
		{"a:\n\u00a0\u00a0b: 1\n", 2, "no-break space"},
		{"a:\n  b:\u00a0hunter2\n", 2, "no-break space"},
		{"a:\n  b:\u00a0hunter2\n  c: 1\n", 3, "no-break space"},
		{"```yaml\na: 1\n```\n", 1, "Markdown"},
		{"a\x00:\x00", 1, "UTF-8"},
	} {
		t.Run(c.says, func(t *testing.T) {
			_, err := pillar.ParseYAML("f.yaml", []byte(c.text))
			wantError(t, err, fmt.Sprintf("f.yaml:%d", c.line), c.says)
		})
	}
}

func TestStreamsSkipEmptyDocuments(t *testing.T) {
	documents, err := pillar.ParseYAMLStream("f.yaml", []byte("---\na: 1\n---\n# none\n---\nb: on\n---\n"))
	if err != nil {
		t.Fatal(err)
	}
	if got := toJSON(t, &pillar.Node{Kind: pillar.List, Items: documents}); got != `[{"a":1},{"b":true}]` || documents[1].Position.Line != 6 {
		t.Errorf("got %s, the second at %s", got, documents[1].Position)
	}
	_, err = pillar.ParseYAMLStream("f.yaml", []byte("a: 1\n---\nb: 1\nb: 2\n"))
	wantError(t, err, "f.yaml:4", "duplicate")
}

func TestFilesSavedOnWindowsReadTheSame(t *testing.T) {
	const clean = "#!yaml\nname: '{{ é }}'\ntext: |\n  one\n  two\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{clean, crlf, "\uFEFF" + crlf, utf16} {
		files := tree(topApp + "-- app.sls --\n")
		files["app.sls"].Data = []byte(text)
		root := mustRender(t, files, pillar.Options{}).Root
		if got := toJSON(t, root); got != `{"name":"{{ é }}","text":"one\ntwo\n"}` || root.Get("text").Position.Line != 3 {
			t.Errorf("%q: got %s at %s", text, got, root.Get("text").Position)
		}
	}
}

func TestPrintedYAMLReadsBackTheSame(t *testing.T) {
	pieces := []string{"yes", "~", "0644", "12:30", "1.0", "<<", "a", " ", "\n", "\t", "\r", ": ", "#", "-", "'", "\"", "\u2028", "\u0085", "\uFEFF", "é", "\x1b"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4), func(s []string) string { return strings.Join(s, "") })
	for seed := range 2000 {
		list := &pillar.Node{Kind: pillar.List, Items: []*pillar.Node{
			{Kind: pillar.String, Text: text.Example(seed)},
			{Kind: pillar.Float, Float: rapid.Float64().Example(seed)},
			{Kind: pillar.Int, Int: rapid.Int64().Example(seed)},
			{Kind: pillar.Map}, {Kind: pillar.List}, {Kind: pillar.Bool}, {},
		}}
		root := &pillar.Node{Kind: pillar.Map, Entries: []pillar.Entry{{Key: text.Example(seed + 1), Value: list}}}
		printed, err := yaml.Marshal(root)
		if err != nil {
			t.Fatal(err)
		}
		back, err := pillar.ParseYAML("f.yaml", printed)
		if err != nil || toJSON(t, back) != toJSON(t, root) {
			t.Fatalf("%s came back as %s (%v) from\n%s", toJSON(t, root), toJSON(t, back), err, printed)
		}
	}
}
