package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"strings"
	"unicode"
	"unicode/utf8"
)

func textFilter(name string) function {
	switch name {
	case "upper", "lower", "capitalize":
		return func(c *call) Value { return textMethod(name)(c.subjectText(), c) }
	case "title":
		return titleFilter
	case "string", "safe":
		return func(c *call) Value { return String(c.str(c.subject())) }
	case "trim":
		return func(c *call) Value {
			s := c.str(c.subject())
			c.scan(len(s))
			return c.strip(s, true, true)
		}
	case "center":
		return func(c *call) Value { return c.justify(c.subjectText(), name, c.optionalCount("width", 80), " ") }
	case "replace":
		return replaceFilter
	case "format":
		return formatFilter
	case "indent":
		return indentFilter
	case "truncate":
		return truncateFilter
	case "quote":
		return quoteFilter
	case "base64_encode":
		return func(c *call) Value { return c.newText(base64.StdEncoding.EncodeToString([]byte(c.text("value")))) }
	case "base64_decode":
		return base64DecodeFilter
	case "md5":
		return digestFilter(md5.New)
	case "sha1":
		return digestFilter(sha1.New)
	case "sha256":
		return digestFilter(sha256.New)
	case "sha512":
		return digestFilter(sha512.New)
	}
	return nil
}

// titleFilter, unlike the method, starts no new word after an apostrophe or a digit.
func titleFilter(c *call) Value {
	inWord := func(r rune) bool { return !isSpace(r) && !strings.ContainsRune("-({[<", r) }
	return c.recaseWords(c.subjectText(), inWord, func(word string) String {
		_, n := utf8.DecodeRuneInString(word)
		return c.upper(word[:n]) + c.lower(word[n:])
	})
}

func replaceFilter(c *call) Value {
	s, old, replacement, limit := c.subjectText(), c.str(c.required("old")), c.str(c.required("new")), -1
	if v := c.nullable("count"); v != nil {
		limit = c.asInt(v, "count")
	}
	return c.replace(s, c.inspect(String(old)), replacement, limit)
}

func formatFilter(c *call) Value {
	format := String(c.subjectText())
	if len(c.keywords) > 0 {
		return c.percent(format, c.restKeywords())
	}
	return c.percent(format, &tuple{items: c.rest()})
}

func indentFilter(c *call) Value {
	s, width := c.asString(c.subject(), "value"), c.optional("width", Int(4))
	first, blank := c.flag("first", false), c.flag("blank", false)
	margin, isText := width.(String)
	if !isText {
		margin = c.repeatText(" ", int64(c.asInt(width, "width")))
	}
	c.scan(len(s))
	b := c.builder()
	for i, v := range c.splitLines(string(s)+"\n", false) {
		line := c.str(v)
		if i > 0 {
			b.write("\n")
		}
		if choose(i == 0, first, blank || line != "") {
			b.write(string(margin))
		}
		b.write(line)
	}
	return b.value()
}

func truncateFilter(c *call) Value {
	subject := c.subject()
	if _, ok := subject.(String); !ok {
		c.refuse("truncating %s", c.defined(subject).kind())
	}
	runes, length := c.runes(subject.(String)), c.optionalCount("length", 255)
	killWords, end, leeway := c.flag("killwords", false), c.optionalText("end", "..."), c.optionalCount("leeway", 5)
	room := length - utf8.RuneCountInString(end)
	if room < 0 || leeway < 0 {
		c.fail("%s needs a length that has room for the end, and a leeway of 0 or more", c.name)
	}
	if len(runes) <= length+leeway {
		return subject
	}
	kept := string(runes[:room])
	if i := strings.LastIndexByte(kept, ' '); i >= 0 && !killWords {
		kept = kept[:i]
	}
	return c.newText(kept + end)
}

// quoteFilter quotes for a POSIX shell.
func quoteFilter(c *call) Value {
	s := c.text("value")
	safe := func(r rune) bool {
		return r <= unicode.MaxASCII && isNamePart(r) || strings.ContainsRune("@%+=:,./-", r)
	}
	if s != "" && strings.TrimLeftFunc(s, safe) == "" {
		return String(s)
	}
	return "'" + c.replace(s, "'", `'"'"'`, -1) + "'"
}

func base64DecodeFilter(c *call) Value {
	decoded, err := base64.StdEncoding.DecodeString(c.text("value"))
	if err != nil || !utf8.Valid(decoded) {
		c.refuse("decoding anything but the clean Base64 of UTF-8 text")
	}
	return c.newText(string(decoded))
}

func digestFilter(algorithm func() hash.Hash) function {
	return func(c *call) Value {
		h := algorithm()
		h.Write([]byte(c.text("value")))
		c.step(10)
		return c.newText(hex.EncodeToString(h.Sum(nil)))
	}
}
