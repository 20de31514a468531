package jinja

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	tokenEOF tokenKind = iota
	tokenText
	tokenPrint // {{
	tokenTag   // {%
	tokenClose // }} or %}
	tokenName
	tokenOperator
	tokenLiteral
)

type token struct {
	kind  tokenKind
	line  int
	text  string
	value Value // of a literal
}

// String describes the token without quoting a literal, which might be a password.
func (t token) String() string {
	switch t.kind {
	case tokenEOF:
		return "the end of the file"
	case tokenClose:
		return "the end of the tag"
	case tokenLiteral:
		return t.value.kind()
	case tokenName:
		return "a name"
	}
	return fmt.Sprintf("%q", t.text)
}

type lexer struct {
	file   string
	rest   string
	line   int
	tokens []token
}

func syntaxError(file string, line int, format string, args ...any) abort {
	return abort{&Error{file, line, fmt.Sprintf(format, args...)}}
}

func (l *lexer) fail(format string, args ...any) { panic(syntaxError(l.file, l.line, format, args...)) }

// isSpace is Python's idea of white space.
func isSpace(c rune) bool { return unicode.IsSpace(c) || c >= 0x1c && c <= 0x1f }

func (l *lexer) tokenize(text string) {
	// Everything after this counts on whole characters.
	if !utf8.ValidString(text) {
		l.fail("the template is not UTF-8 text")
	}
	for l.rest = strings.TrimSuffix(text, "\n"); l.rest != ""; {
		l.textAndTag()
	}
	l.emit(tokenEOF, 0, nil)
}

func (l *lexer) skip(n int) {
	l.line += strings.Count(l.rest[:n], "\n")
	l.rest = l.rest[n:]
}

func (l *lexer) skipSpace() { l.skip(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isSpace))) }

// emit makes a token of the next n bytes.
func (l *lexer) emit(kind tokenKind, n int, value Value) {
	if len(l.tokens) >= maxTokens {
		l.fail("the template has more than %d tokens; split the file, or move data to import_yaml", maxTokens)
	}
	l.tokens = append(l.tokens, token{kind, l.line, l.rest[:n], value})
	l.skip(n)
}

// text emits the next n bytes, less their trailing space if the tag after them asks for that.
func (l *lexer) text(n int) {
	kept := n
	if len(l.rest) > n+2 && l.rest[n+2] == '-' {
		kept = len(strings.TrimRightFunc(l.rest[:n], isSpace))
	}
	if kept > 0 {
		l.emit(tokenText, kept, nil)
	}
	l.skip(n - kept)
}

func nextOpening(s string) int {
	for i := 0; i+1 < len(s); i++ {
		if s[i] == '{' && (s[i+1] == '{' || s[i+1] == '%' || s[i+1] == '#') {
			return i
		}
	}
	return len(s)
}

// openingLength counts the delimiter that s starts with, and its sign.
func openingLength(s string) int {
	if len(s) > 2 && (s[2] == '-' || s[2] == '+') {
		return 3
	}
	return 2
}

// closingLength counts the delimiter and its sign if s starts with them, and is 0 otherwise.
func closingLength(s, delimiter string) int {
	switch {
	case strings.HasPrefix(s, delimiter):
		return 2
	case s != "" && (s[0] == '-' || s[0] == '+' && delimiter != "}}") && strings.HasPrefix(s[1:], delimiter):
		return 3
	}
	return 0
}

// bareTagLength counts "{% word %}" if s starts with it, and is 0 otherwise.
func bareTagLength(s, word string) int {
	rest, found := strings.CutPrefix(strings.TrimLeftFunc(s[openingLength(s):], isSpace), word)
	if !found {
		return 0
	}
	rest = strings.TrimLeftFunc(rest, isSpace)
	if n := closingLength(rest, "%}"); n > 0 {
		return len(s) - len(rest) + n
	}
	return 0
}

// skipClosing skips n bytes that end in a closing delimiter, and the space that its sign strips.
func (l *lexer) skipClosing(n int) {
	strip := n >= 3 && l.rest[n-3] == '-'
	l.skip(n)
	if strip {
		l.skipSpace()
	}
}

func (l *lexer) textAndTag() {
	l.text(nextOpening(l.rest))
	switch {
	case l.rest == "":
	case l.rest[1] == '#':
		l.skip(openingLength(l.rest))
		end := strings.Index(l.rest, "#}")
		if end < 0 {
			l.fail(`the comment is never closed with "#}"`)
		}
		l.skipClosing(end + 2)
	case l.rest[1] == '{':
		l.tag(tokenPrint, "}}")
	case bareTagLength(l.rest, "raw") > 0:
		l.raw()
	default:
		l.tag(tokenTag, "%}")
	}
}

func (l *lexer) raw() {
	l.skipClosing(bareTagLength(l.rest, "raw"))
	for end := 0; ; end += 2 {
		next := strings.Index(l.rest[end:], "{%")
		if next < 0 {
			l.fail(`"raw" is never closed with "endraw"`)
		}
		end += next
		if n := bareTagLength(l.rest[end:], "endraw"); n > 0 {
			l.text(end)
			l.skipClosing(n)
			return
		}
	}
}

func (l *lexer) tag(kind tokenKind, delimiter string) {
	opened := l.line
	l.emit(kind, openingLength(l.rest), nil)
	// Within braces, "}}" closes two dicts and not the tag.
	for braces := 0; ; {
		l.skipSpace()
		if l.rest == "" {
			l.line = opened
			l.fail("the tag is never closed with %q", delimiter)
		}
		if n := closingLength(l.rest, delimiter); n > 0 && braces <= 0 {
			l.emit(tokenClose, 0, nil)
			l.skipClosing(n)
			return
		}
		switch l.rest[0] {
		case '{':
			braces++
		case '}':
			if braces--; braces < 0 {
				l.fail("unexpected %q; the tag opened on line %d ends with %q", "}", opened, delimiter)
			}
		}
		l.word()
	}
}

func isNamePart(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }

func (l *lexer) word() {
	c, _ := utf8.DecodeRuneInString(l.rest)
	switch {
	case c == '\'' || c == '"':
		l.stringLiteral()
	case c >= '0' && c <= '9':
		l.numberLiteral()
	case isNamePart(c):
		n := len(l.rest) - len(strings.TrimLeftFunc(l.rest, isNamePart))
		if n > maxName {
			l.fail("a name is longer than %d bytes", maxName)
		}
		l.emit(tokenName, n, nil)
	default:
		l.operator(c)
	}
}

func (l *lexer) operator(c rune) {
	for _, pair := range [...]string{"**", "//", "==", "!=", "<=", ">="} {
		if strings.HasPrefix(l.rest, pair) {
			l.emit(tokenOperator, 2, nil)
			return
		}
	}
	if !strings.ContainsRune("+-*/%~[](){}<>=.:|,", c) {
		l.fail("unexpected character %#U in a tag", c)
	}
	l.emit(tokenOperator, 1, nil)
}
