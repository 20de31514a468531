package jinja

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/pgpillar/pgpillar/pillar/internal/pattern"
)

const maxInstructions = 2000

func regexFilter(name string) function {
	switch name {
	case "regex_search", "regex_match":
		return func(c *call) Value { return c.firstMatch(name == "regex_match") }
	case "regex_replace":
		return regexReplaceFilter
	case "regex_escape":
		return func(c *call) Value {
			b := c.builder()
			b.quote(c.text("value"), "", func(r rune) string {
				return choose(strings.ContainsRune("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", r), `\`+string(r), "")
			})
			return b.value()
		}
	}
	return nil
}

// regex is one of Python's regular expressions that Go reads the same way.
type regex struct {
	// Go cannot start a search within a text, so inner is run from the character
	// before, which it skips. In both, group 1 is the whole match.
	first, inner *regexp.Regexp
	// cost is the steps for one character of text.
	cost int
	// These are where Go and Python part on some texts.
	asciiClasses, dollar, lazy bool
}

func (r *run) compilePattern(source string) *regex {
	if p, ok := r.patterns[source]; ok {
		return p
	}
	r.step(2000 + 100*len(source))
	parsed, err := pattern.Parse(source)
	if err != nil {
		r.fail("%v", err)
	}
	tree, size := parsed.Tree, parsed.Size
	if size > maxInstructions {
		r.fail("the regular expression repeats too much")
	}
	r.step(20 * size)
	r.allocate(4096 + 512*size)
	first, firstErr := regexp.Compile("(" + parsed.Source + ")")
	inner, innerErr := regexp.Compile("(?s:.)(" + parsed.Source + ")")
	if firstErr != nil || innerErr != nil {
		r.fail("the regular expression is nested too deeply")
	}
	bare := strings.ReplaceAll(source, `\\`, "")
	p := &regex{
		first: first, inner: inner, cost: 1 + size*(4+tree.MaxCap())/16,
		asciiClasses: containsAny(bare, `\w`, `\W`, `\d`, `\D`, `\s`, `\S`, `\b`, `\B`),
		dollar:       hasNode(tree, func(n *syntax.Regexp) bool { return n.Op == syntax.OpEndText && n.Flags&syntax.WasDollar != 0 }),
		lazy:         strings.Contains(bare, "|") || hasNode(tree, func(n *syntax.Regexp) bool { return n.Flags&syntax.NonGreedy != 0 }),
	}
	r.patterns[source] = p
	return p
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

func hasNode(tree *syntax.Regexp, wanted func(*syntax.Regexp) bool) bool {
	for _, sub := range tree.Sub {
		if hasNode(sub, wanted) {
			return true
		}
	}
	return wanted(tree)
}

// patternFor takes the flags that end the arguments, and compiles source for use on text.
func (c *call) patternFor(text, source string) *regex {
	p := c.compilePattern(choose(c.flag("ignorecase", false), "(?i)", "") + choose(c.flag("multiline", false), "(?m)", "") + source)
	if p.asciiClasses && (!isASCII(text) || strings.ContainsAny(text, "\v\x1c\x1d\x1e\x1f")) {
		c.refuse(`matching \w, \d, \s or \b against text outside ASCII`)
	}
	if p.dollar && strings.HasSuffix(text, "\n") {
		c.fail(`matching "$" against text that ends in a newline is not supported; trim it first`)
	}
	return p
}

// meteredText makes a search pay for each character that it reads.
type meteredText struct {
	r    *run
	rest string
	cost int
}

func (m *meteredText) ReadRune() (rune, int, error) {
	if m.rest == "" {
		return 0, 0, io.EOF
	}
	m.r.step(m.cost)
	c, n := utf8.DecodeRuneInString(m.rest)
	m.rest = m.rest[n:]
	return c, n, nil
}

// search returns the bounds of the next match and its groups, or nil.
func (p *regex) search(r *run, text string, from int) []int {
	_, back := utf8.DecodeLastRuneInString(text[:from])
	r.step(5 + p.cost)
	bounds := choose(from == 0, p.first, p.inner).FindReaderSubmatchIndex(&meteredText{r, text[from-back:], p.cost})
	if bounds == nil {
		return nil
	}
	for i, bound := range bounds {
		if bound >= 0 {
			bounds[i] += from - back
		}
	}
	return bounds[2:]
}

// firstMatch returns the groups of the first match, or none.
func (c *call) firstMatch(atStart bool) Value {
	text := c.text("txt")
	bounds := c.patternFor(text, c.text("rgx")).search(c.run, text, 0)
	if bounds == nil || atStart && bounds[0] > 0 {
		return None{}
	}
	groups := &tuple{}
	for i := 2; i < len(bounds); i += 2 {
		var group Value = None{}
		if bounds[i] >= 0 {
			group = String(text[bounds[i]:bounds[i+1]])
		}
		groups.items = c.push(groups.items, group)
	}
	return groups
}

func regexReplaceFilter(c *call) Value {
	text, source, replacement := c.text("txt"), c.text("rgx"), c.text("val")
	p := c.patternFor(text, source)
	parts := p.parseReplacement(c.run, replacement)
	b, copied := c.builder(), 0
	for from := 0; ; {
		bounds := p.search(c.run, text, from)
		if bounds == nil {
			break
		}
		b.write(text[copied:bounds[0]])
		b.substitute(parts, text, bounds)
		copied, from = bounds[1], bounds[1]
		if bounds[0] < bounds[1] {
			continue
		}
		if from == len(text) {
			break
		}
		if p.lazy {
			// Python would now try the pattern's other ways to match at this place.
			c.refuse(`replacing an empty match of a pattern with "|" or a lazy repeat`)
		}
		_, n := utf8.DecodeRuneInString(text[from:])
		from += n
	}
	b.write(text[copied:])
	return b.value()
}

func (b *builder) substitute(parts []Value, text string, bounds []int) {
	for _, part := range parts {
		b.r.step(1)
		if group, ok := part.(Int); !ok {
			b.write(b.r.str(part))
		} else if bounds[2*group] >= 0 {
			b.write(text[bounds[2*group]:bounds[2*group+1]])
		}
	}
}

// parseReplacement returns strings, and the numbers of groups.
func (p *regex) parseReplacement(r *run, rest string) (parts []Value) {
	for {
		literal, after, escaped := strings.Cut(rest, `\`)
		parts = r.push(parts, String(literal))
		if rest = after; !escaped {
			return parts
		}
		parts = r.push(parts, p.replacementEscape(r, &rest))
	}
}

func (p *regex) replacementEscape(r *run, rest *string) Value {
	if letter := cutAny(rest, `abfnrtv\`); letter != "" {
		return String("\a\b\f\n\r\t\v\\"[strings.Index(`abfnrtv\`, letter)])
	}
	var name string
	switch after := strings.TrimLeft(*rest, "0123456789"); {
	case strings.HasPrefix(*rest, "g<") && strings.Contains(*rest, ">"):
		name, *rest, _ = strings.Cut((*rest)[2:], ">")
	case after != *rest && (*rest)[0] != '0' && len(*rest)-len(after) <= 2:
		name, *rest = (*rest)[:len(*rest)-len(after)], after
	case *rest == "" || (*rest)[0] < utf8.RuneSelf && (*rest)[0] != '_' && isNamePart(rune((*rest)[0])):
		r.refuse(`an escape in a replacement other than \1, \g<name> and the likes of \n`)
	default:
		return String(`\`)
	}
	group := p.first.SubexpIndex(name) - 1
	if isDigits(name) {
		group = cutCount(&name)
	}
	if group < 0 || group >= p.first.NumSubexp() {
		r.fail("the replacement names a group that the regular expression lacks")
	}
	return Int(group)
}
