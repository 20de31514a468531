package master

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// maxWebhookBody is the largest payload that GitHub sends.
const maxWebhookBody = 25 << 20

// webhook lets a forge ask for a fetch. The payload is never parsed: what
// changed is learnt from git alone.
type webhook struct {
	token secret.Text
	poke  func()
}

func newWebhook(secretFile string, poke func()) (*webhook, error) {
	file, err := os.Open(secretFile)
	if err != nil {
		return nil, fmt.Errorf("webhook_secret_file: %w", err)
	}
	defer file.Close()
	token, err := secret.Read(file)
	if err != nil {
		return nil, fmt.Errorf("webhook_secret_file: %s: %w", secretFile, err)
	}
	return &webhook{token, poke}, nil
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	signature := hmac.New(sha256.New, []byte(h.token.Reveal()))
	if _, err := io.Copy(signature, http.MaxBytesReader(w, r.Body, maxWebhookBody)); err != nil {
		http.Error(w, "the body is too large, or was cut off", http.StatusRequestEntityTooLarge)
		return
	}
	holds := func(header, want string) bool { return hmac.Equal([]byte(r.Header.Get(header)), []byte(want)) }
	if !holds("X-Hub-Signature-256", "sha256="+hex.EncodeToString(signature.Sum(nil))) &&
		!holds("X-Gitlab-Token", h.token.Reveal()) &&
		!holds("Authorization", "Bearer "+h.token.Reveal()) {
		http.Error(w, "the request does not prove the webhook's secret", http.StatusUnauthorized)
		return
	}
	h.poke()
	w.WriteHeader(http.StatusAccepted)
}
