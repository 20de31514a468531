package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const digitsPattern = `\d(?:_?\d)*`

var (
	floatLiteral   = regexp.MustCompile(`^` + digitsPattern + `(?:(?:\.` + digitsPattern + `)?[eE][+-]?` + digitsPattern + `|\.` + digitsPattern + `)`)
	integerLiteral = regexp.MustCompile(`^(?i:0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
)

const hugeInteger = "an integer beyond 64 bits"

func (l *lexer) numberLiteral() {
	head := l.rest[:min(len(l.rest), maxName)]
	// In "rows.0.1" the digits are two subscripts.
	afterDot := l.tokens[len(l.tokens)-1].text == "."
	if text := floatLiteral.FindString(head); text != "" && !afterDot {
		// The only error left is of range, where the infinity that comes back is Python's answer too.
		f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		l.emit(tokenLiteral, len(text), Float(f))
		return
	}
	text := integerLiteral.FindString(head)
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		l.fail("%s is not supported", hugeInteger)
	}
	l.emit(tokenLiteral, len(text), Int(n))
}

func (l *lexer) stringLiteral() {
	var text strings.Builder
	for i := 1; i < len(l.rest); {
		switch c := l.rest[i]; {
		case c == l.rest[0]:
			l.emit(tokenLiteral, i+1, String(text.String()))
			return
		case c == '\\' && i+1 < len(l.rest):
			decoded, n := l.escape(l.rest[i+1:])
			text.WriteString(decoded)
			i += 1 + n
		default:
			text.WriteByte(c)
			i++
		}
	}
	l.fail("the string is never closed")
}

// escape decodes what follows a backslash, and counts the bytes that it took.
func (l *lexer) escape(s string) (string, int) {
	if i := strings.IndexByte(`abfnrtv\'"`, s[0]); i >= 0 {
		return "\a\b\f\n\r\t\v\\'\""[i : i+1], 1
	}
	if i := strings.IndexByte("xuU", s[0]); i >= 0 {
		end := 1 + 2<<i
		code, err := strconv.ParseUint(s[1:min(end, len(s))], 16, 31)
		if err != nil || end > len(s) {
			l.fail(`\%c must be followed by %d hexadecimal digits; write \\ for a backslash`, s[0], end-1)
		}
		if !utf8.ValidRune(rune(code)) {
			l.fail("an escape that is not a whole Unicode character is not supported")
		}
		return string(rune(code)), end
	}
	head := s[:min(3, len(s))]
	if n := len(head) - len(strings.TrimLeft(head, "01234567")); n > 0 {
		code, _ := strconv.ParseUint(s[:n], 8, 16)
		return string(rune(code)), n
	}
	switch {
	case s[0] == '\n':
		return "", 1
	case s[0] == 'N':
		l.fail(`the escape \N is not supported`)
	case s[0] >= utf8.RuneSelf:
		l.fail("a backslash before a character outside ASCII is not supported")
	}
	// An unknown escape keeps its backslash, which regular expressions rely on.
	return `\`, 0
}
