package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

var (
	seed   = flag.Uint64("jinja.seed", 1, "seed of the random templates")
	rounds = flag.Int("jinja.rounds", 3000, "number of random templates")
)

func python(t *testing.T) string {
	t.Helper()
	candidates := []string{"python3", "/usr/bin/python3"}
	if chosen := os.Getenv("JINJA2_PYTHON"); chosen != "" {
		candidates = []string{chosen}
	}
	for _, name := range candidates {
		if exec.CommandContext(t.Context(), name, "-c", "import jinja2, yaml").Run() == nil {
			return name
		}
	}
	testbed.Missing(t, errors.New("no Python with jinja2 and yaml; set JINJA2_PYTHON"))
	return ""
}

type verdict struct{ Text, Error string }

// jinja2 renders all the templates in one Python process.
func (c corpus) jinja2(t *testing.T, templates []string) []verdict {
	t.Helper()
	job, err := json.Marshal(map[string]any{"files": c.files, "variables": c.files["variables.json"], "templates": templates})
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), python(t), "testdata/oracle.py")
	command.Stdin, command.Stderr = bytes.NewReader(job), t.Output()
	answer, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	var verdicts []verdict
	if err := json.Unmarshal(answer, &verdicts); err != nil || len(verdicts) != len(templates) {
		t.Fatalf("%d answers for %d templates: %v", len(verdicts), len(templates), err)
	}
	return verdicts
}

func TestCorpusRendersAsInJinja2(t *testing.T) {
	c := readCorpus(t)
	templates := slices.Concat(c.valid, c.invalid)
	for i, want := range c.jinja2(t, templates) {
		got, err := c.render(t.Context(), templates[i])
		valid := i < len(c.valid)
		if got != want.Text || (err == nil) != valid || (want.Error == "") != valid || isBug(err) {
			t.Errorf("%s\n  ours: %s %v\njinja2: %s %s", templates[i], got, err, want.Text, want.Error)
		}
	}
}

func isBug(err error) bool { return err != nil && strings.Contains(err.Error(), internalError) }

func TestRandomExpressionsAgreeWithJinja2OrAreRefused(t *testing.T) {
	c, g := readCorpus(t), newGenerator()
	var templates []string
	for len(templates) < *rounds {
		text := "{{ " + g.expand(g.pick("ANY ANY TEXT NUMBER LIST"), 1+g.IntN(3)) + " }}"
		// Python would be at it for a long time, and so would be no judge.
		if _, err := c.render(t.Context(), text); err == nil || !containsAny(err.Error(), hugeInteger, "MiB", " items") {
			templates = append(templates, text)
		}
	}
	rendered, refused := 0, 0
	for i, want := range c.jinja2(t, templates) {
		got, err := c.render(t.Context(), templates[i])
		switch {
		case err == nil && want.Error == "" && got == want.Text:
			rendered++
		case err != nil && want.Error != "" && !isBug(err):
		case err != nil && containsAny(err.Error(), "not supported", "is undefined"):
			// jinja2 lets an undefined value through in places, and prints it as "Undefined".
			refused++
		default:
			t.Errorf("%s\n  ours: %s %v\njinja2: %s %s", templates[i], got, err, want.Text, want.Error)
		}
	}
	t.Logf("of %d templates, %d rendered alike and %d were refused; the rest failed in both", len(templates), rendered, refused)
	if rendered < len(templates)/2 || refused > len(templates)/10 {
		t.Error("too few templates were compared")
	}
}

func TestPyYAMLReadsBackWhatTheYAMLFilterWrites(t *testing.T) {
	c, g := readCorpus(t), newGenerator()
	var templates []string
	for range *rounds / 10 {
		value := g.expand("DATA", 3)
		for _, filter := range []string{"yaml", "yaml(false)"} {
			literal, err := c.render(t.Context(), "{{ ["+value+" | "+filter+"] }}")
			if err != nil {
				t.Fatalf("%s: %v", value, err)
			}
			templates = append(templates, "{{ "+literal+"[0] | load_yaml | json == "+value+" | json }}")
		}
	}
	for i, got := range c.jinja2(t, templates) {
		if got.Text != "True" {
			t.Errorf("%s: %v", templates[i], got)
		}
	}
}

// generator expands the words in capitals by a small grammar that mostly respects types.
type generator struct {
	*rand.Rand
	leaves, rules map[string]string
}

var nonterminal = regexp.MustCompile(`\b(?:ANY|TEXT|NUMBER|SMALL|LIST|DICT|DATA|SCALAR|KEY|PERCENT|FIELD|REGEX)\b`)

func (g generator) pick(choices string) string {
	words := strings.Fields(choices)
	return strings.ReplaceAll(words[g.IntN(len(words))], "·", " ")
}

func (g generator) expand(text string, depth int) string {
	return nonterminal.ReplaceAllStringFunc(text, func(name string) string {
		if rules := g.rules[name]; rules != "" && depth > 0 {
			return "(" + g.expand(g.pick(rules), depth-1) + ")"
		}
		return g.expand(g.pick(g.leaves[name]), 0)
	})
}

// Choices are parted by white space; "·" is a space within one.
func newGenerator() generator {
	return generator{
		Rand: rand.New(rand.NewPCG(*seed, 0)),
		leaves: map[string]string{
			"ANY":    `TEXT TEXT NUMBER NUMBER LIST DICT none true false nope`,
			"TEXT":   `'' 'a' 'ab' 'a,b,,c' '·a·B·' 'Web-01.prod' word 'ßİǆ' "it's" '12' '-3.5' '1e2' 'a\nb\n' ',' '·' 'aXbX'`,
			"NUMBER": `SMALL SMALL 255 1234567 (-1000) 0.0 0.5 2.5 (-1.25) 0.1 1e-7 123456.789 1e16 true grains.cpus`,
			"SMALL":  `0 1 2 3 5 8 (-1) (-2)`,
			"LIST":   `[] [3,1,2] ['b','A','a'] grains.roles rows (1,2) [1.5,true,0] [TEXT,TEXT] [NUMBER,NUMBER]`,
			"DICT":   `{} grains.a {'b':1,'a':2} {1:'x',0:'y'}`,
			"DATA":   `SCALAR`,
			"SCALAR": `KEY KEY KEY NUMBER none false 1e22`,
			"KEY": `TEXT 'yes' 'No' 'null' '~' '0644' '1_0' '1:30' '0x1f' '0b1' '64MB' '1e3' '1.2.3' '2030-01-01' '.inf' '-·a' 'a:·b'
				'a·#b' '[a]' '*a' '<<' '=' '\t' '\x85' '\ufeff' 'a·' '"' '\\' '%a' '@a' '---' 'a?' '\U0001F600'`,
			"PERCENT": `'%s' '%r' '%5s' '%-5s|' '%.1s' '%d' '%04d' '%+d' '%x' '%#o' '%f' '%.2f' '%+08.1f' '%e' '%g' '%.3g' '%.10g' '%·d' '%5.3d' '%05s'`,
			"FIELD":   `'{}' '{!r}' '{:6}' '{:>6}' '{:*^7}' '{:06}' '{:+}' '{:,}' '{:d}' '{:#x}' '{:.2f}' '{:,.2f}' '{:g}' '{:.1%}' '{:=+8}' '{:.2}' '{:<05}' '{:s}'`,
			"REGEX":   `'a' 'a*' '(.)' '^' '$' '(a|b)' '[^a]+' '\\w+' '\\b' '(\\d*)' '.*' '(.*?),' '\\s*' '(?i)B' 'a?' '(a)|b'`,
		},
		rules: map[string]string{
			"ANY": `TEXT NUMBER LIST DICT ANY==ANY ANY!=ANY ANY<ANY ANY>=ANY TEXT<=TEXT LIST<LIST NUMBER>NUMBER ANY·in·ANY ANY·not·in·LIST
				ANY·and·ANY ANY·or·ANY not·ANY ANY·if·ANY·else·ANY ANY·if·ANY ANY+ANY ANY*SMALL ANY-ANY ANY%ANY ANY[ANY] LIST[SMALL] ANY[SMALL:]
				DICT.get(ANY,ANY) ANY|default(ANY,ANY) ANY|first ANY|last ANY|min LIST|max ANY|sum ANY|length ANY|int ANY|float ANY|list ANY|abs
				ANY·is·string ANY·is·number ANY·is·sequence ANY·is·iterable ANY·is·mapping ANY·is·defined ANY·is·lower NUMBER·is·odd
				TEXT.startswith(TEXT) TEXT.isalpha() TEXT.isupper() TEXT.isalnum() TEXT|regex_search(REGEX) TEXT|regex_match(REGEX)`,
			"TEXT": `ANY~ANY TEXT+TEXT TEXT*SMALL TEXT[SMALL:SMALL] TEXT[SMALL::SMALL] ANY|string ANY|upper ANY|lower ANY|title ANY|capitalize ANY|trim
				TEXT.title() TEXT.strip(TEXT) TEXT.replace(TEXT,TEXT) TEXT|replace(TEXT,ANY,SMALL) TEXT.center(SMALL) TEXT.zfill(SMALL) TEXT|reverse
				ANY|join(TEXT) TEXT.join(LIST) ANY|tojson ANY|json(indent=SMALL) TEXT|indent(SMALL,ANY,ANY) TEXT|truncate(SMALL,ANY,leeway=0) TEXT|quote
				PERCENT%ANY PERCENT%NUMBER PERCENT%NUMBER FIELD.format(ANY) FIELD.format(NUMBER) FIELD.format(NUMBER) TEXT|yaml_dquote
				TEXT|regex_replace(REGEX,'<\\g<0>>') TEXT|regex_replace(REGEX,TEXT,multiline=true)`,
			"NUMBER": `NUMBER+NUMBER NUMBER-NUMBER NUMBER*NUMBER NUMBER/NUMBER NUMBER//NUMBER NUMBER%NUMBER NUMBER**SMALL -NUMBER NUMBER|abs
				NUMBER|round(SMALL) NUMBER|round(SMALL,'ceil') NUMBER|round(SMALL,'floor') NUMBER|int TEXT|int TEXT|int(0,16) TEXT|float
				LIST|length TEXT.find(TEXT) TEXT.rfind(TEXT) TEXT.count(TEXT) LIST.count(ANY)`,
			"LIST": `[ANY,ANY] (ANY,) LIST+LIST LIST*SMALL LIST[SMALL:SMALL] LIST[:SMALL:SMALL] LIST|sort ANY|sort(true) ANY|reverse|list DICT|dictsort
				DICT.items()|list TEXT.split() TEXT.split(TEXT,SMALL) TEXT.rsplit(TEXT,SMALL) TEXT.rsplit(none,SMALL) TEXT.rpartition(TEXT)
				TEXT.splitlines() ANY|select|list LIST|reject('string')|list LIST|map('string')|list ANY|batch(SMALL,ANY)|list
				LIST|zip(ANY)|list range(SMALL,SMALL,SMALL)|list`,
			"DICT": `{ANY:ANY} {TEXT:ANY,NUMBER:ANY} dict(DICT,a=ANY) dict(LIST|zip(LIST))`,
			"DATA": `SCALAR [] {} [DATA] [DATA,DATA] {KEY:DATA} {KEY:DATA,KEY:DATA}`,
		},
	}
}
