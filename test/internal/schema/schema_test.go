package schema

import (
	"strings"
	"testing"
)

func TestOnlyThePublishedSchemaHasRoomForLaterVersions(t *testing.T) {
	const event = `{"specversion":"1.0","id":"1","source":"/pgpillar/master","type":"pgpillar.override.v1",
		"time":"2030-01-02T03:04:05Z","datacontenttype":"application/json","data":{"actor":"master","outcome":"failed"}}`
	published, strict := compile(t, false), compile(t, true)
	for _, c := range []struct {
		old, replacement  string
		published, strict bool
	}{
		{"", "", true, true},
		{`"id"`, `"chain":"A","chainseq":1,"chainhash":"` + strings.Repeat("0", 64) + `","id"`, true, true},
		{`"id"`, `"later":1,"id"`, true, false},
		{`"actor"`, `"later":1,"actor"`, true, false},
		{`"actor"`, `"trigger":"later","actor"`, true, false},
		{"override", "later", true, false},
		{"failed", "later", true, false},
		{`"id"`, `"chain":"A","id"`, false, false},
		{`"id":"1",`, "", false, false},
		{`"failed"`, "1", false, false},
		{"T03:04:05Z", "", false, false},
		{`"actor"`, `"signature":"?","actor"`, false, false},
	} {
		text := strings.Replace(event, c.old, c.replacement, 1)
		if open, closed := validate(published, text), validate(strict, text); (open == nil) != c.published || (closed == nil) != c.strict {
			t.Errorf("%q for %q: the published schema says %v, and the strict one %v", c.replacement, c.old, open, closed)
		}
	}
}
