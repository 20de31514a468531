package master

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

func TestAWebhookSignedWithGitLabsSigningToken(t *testing.T) {
	// The signatures were made with Python's hmac. A test's clock starts at the time now.
	const (
		token     = "whsec_YSBzaWduaW5nIGtleSBmb3IgdGhlIHRlc3RzLCAzMmI="
		now       = "946684800"
		signature = "v1,d3tl+AJRQeHVvr0WJr0SHHarzjSHu4MmkOHGhY+wy7c="
		keyless   = "v1,Gtvx6kqLT4UsOu7yfDzKUWiOtuVKX54QTlT5540Jqlg="
	)
	for name, test := range map[string]struct {
		token, time, body, signature string
		fetches                      bool
	}{
		"signed":                            {token, now, "{}", signature, true},
		"one of two signatures":             {token, now, "{}", keyless + " " + signature, true},
		"another body":                      {token, now, "[]", signature, false},
		"another time":                      {token, "946684801", "{}", signature, false},
		"ten minutes old":                   {token, "946684200", "{}", "v1,LulreYZg5mPUu0AqbsYwN5Yb8NC895wPcrVgvHFv/DE=", false},
		"no signature":                      {token, now, "{}", "", false},
		"a secret that is no signing token": {"!plain", now, "{}", keyless, false},
		"a token with no key":               {"whsec_", now, "{}", keyless, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			fetched, answer := false, httptest.NewRecorder()
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/webhook", strings.NewReader(test.body))
			request.Header = http.Header{"Webhook-Id": {"id-1"}, "Webhook-Timestamp": {test.time}, "Webhook-Signature": {test.signature}}
			(&webhook{secret.NewText(test.token), func() { fetched = true }}).ServeHTTP(answer, request)
			if fetched != test.fetches || (answer.Code == http.StatusAccepted) != test.fetches {
				t.Errorf("%s: the answer is %d, and fetched is %v", name, answer.Code, fetched)
			}
		})
	}
}
