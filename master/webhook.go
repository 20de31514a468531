package master

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

const (
	// maxWebhookBody is the largest payload that GitHub sends.
	maxWebhookBody = 25 << 20
	// signingTokenPrefix begins a signing token of GitLab, which signs by the Standard Webhooks specification.
	signingTokenPrefix = "whsec_"
	// maxWebhookAge is how far the time of such a signature may be from the master's clock.
	maxWebhookAge = 5 * time.Minute
)

// webhook lets a forge ask for a fetch. The payload is never parsed: what
// changed is learnt from git alone.
type webhook struct {
	token secret.Text
	poke  func()
}

func newWebhook(secretFile string, poke func()) (*webhook, error) {
	token, err := secret.ReadFile(secretFile)
	if err != nil {
		return nil, fmt.Errorf("webhook_secret_file: %w", err)
	}
	return &webhook{token, poke}, nil
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The body is hashed as it comes, since anyone may send one and it can be large.
	key, signs := h.signingKey()
	github, gitlab := hmac.New(sha256.New, []byte(h.token.Reveal())), hmac.New(sha256.New, key)
	fmt.Fprintf(gitlab, "%s.%s.", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"))
	if _, err := io.Copy(io.MultiWriter(github, gitlab), http.MaxBytesReader(w, r.Body, maxWebhookBody)); err != nil {
		http.Error(w, "the body is too large, or was cut off", http.StatusRequestEntityTooLarge)
		return
	}
	holds := func(header, want string) bool { return hmac.Equal([]byte(r.Header.Get(header)), []byte(want)) }
	signed := signs && hasFreshSignature(r.Header, gitlab.Sum(nil))
	if !signed && !holds("X-Hub-Signature-256", "sha256="+hex.EncodeToString(github.Sum(nil))) &&
		!holds("X-Gitlab-Token", h.token.Reveal()) &&
		!holds("Authorization", "Bearer "+h.token.Reveal()) {
		http.Error(w, "the request has no valid signature or token for the webhook's secret", http.StatusUnauthorized)
		return
	}
	h.poke()
	w.WriteHeader(http.StatusAccepted)
}

// signingKey returns the key in the secret, if that is a signing token.
func (h *webhook) signingKey() ([]byte, bool) {
	encoded, found := strings.CutPrefix(h.token.Reveal(), signingTokenPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	return key, found && err == nil && len(key) > 0
}

func hasFreshSignature(header http.Header, sum []byte) bool {
	seconds, err := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
	if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > maxWebhookAge {
		return false
	}
	want := []byte("v1," + base64.StdEncoding.EncodeToString(sum))
	return slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(got string) bool { return hmac.Equal([]byte(got), want) })
}
