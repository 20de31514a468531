package forward

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// cefKeys are the members that have a key in CEF's dictionary, in the order in
// which they are written: what identifies the event comes before what may be long.
func cefKeys() []struct{ member, key, label string } {
	return []struct{ member, key, label string }{
		{"id", "externalId", ""},
		{"chain", "cs4", "chain"},
		{"chainseq", "cn1", "chainseq"},
		{"chainhash", "cs5", "chainhash"},
		{"data.outcome", "outcome", ""},
		{"data.actor", "suser", ""},
		{"data.cluster", "cs1", "cluster"},
		{"data.database", "cs2", "database"},
		{"data.commit", "cs3", "commit"},
		{"data.reason", "reason", ""},
		{"data.message", "msg", ""},
		{"data.sql", "cs6", "sql"},
	}
}

// cef writes every member of the stored event, also those of later versions, on one line.
func cef(r record) []byte {
	kind := string(r.event.Type)
	name := strings.ReplaceAll(r.event.Type.Short(), ".", " ")
	_, severity := severities(r.event.Data.Outcome)
	line := fmt.Appendf(nil, "CEF:0|pgpillar|pgpillar|1|%s|%s|%d|rt=%d", cefText(kind, '|'), cefText(name, '|'), severity, r.event.Time.UnixMilli())
	add := func(key, value string) {
		if value != "" {
			line = fmt.Appendf(line, " %s=%s", key, cefText(value, '='))
		}
	}
	members := flatten(r.body, "")
	for _, inHeader := range []string{"specversion", "datacontenttype", "type", "time"} {
		delete(members, inHeader)
	}
	for _, known := range cefKeys() {
		if value := members[known.member]; value != "" {
			add(known.key+"Label", known.label)
			add(known.key, value)
		}
		delete(members, known.member)
	}
	for _, member := range slices.Sorted(maps.Keys(members)) {
		add(customKey(member), members[member])
	}
	return line
}

// flatten gives a string as its text, and any other value as JSON.
func flatten(object []byte, prefix string) map[string]string {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return map[string]string{cmp.Or(prefix, "event"): string(object)}
	}
	flat := map[string]string{}
	for name, value := range members {
		if prefix+name == "data" {
			maps.Copy(flat, flatten(value, "data."))
			continue
		}
		text := string(value)
		_ = json.Unmarshal(value, &text) // It leaves alone what is no string.
		flat[prefix+name] = text
	}
	return flat
}

// customKey makes pgpillarDataNode of data.node, as a key has only letters and digits.
func customKey(member string) string {
	key := "pgpillar"
	for word := range strings.FieldsFuncSeq(member, func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		key += strings.ToUpper(word[:1]) + word[1:]
	}
	return key
}

// cefText escapes text for the header, whose delimiter is |, or for an extension, whose delimiter is =.
func cefText(text string, delimiter rune) string {
	var out strings.Builder
	for _, c := range text {
		switch {
		case c == '\\' || c == delimiter:
			out.WriteString(`\` + string(c))
		case c == '\n' && delimiter == '=':
			out.WriteString(`\n`)
		case c == '\r' && delimiter == '=':
			out.WriteString(`\r`)
		case unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp):
			// CEF has no escape for these, so they are spelled out, behind an escaped backslash.
			out.WriteString(`\` + strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}
