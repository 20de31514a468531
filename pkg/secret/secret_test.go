package secret_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

func newVerifier(t *testing.T, password string) secret.Verifier {
	t.Helper()
	v, err := secret.NewVerifier(secret.NewText(password), secret.Salt{Iterations: 4096, Bytes: []byte("0123456789abcdef")})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestSecretsPrintAsAMask(t *testing.T) {
	text, verifier := secret.NewText("canary"), newVerifier(t, "canary")
	hidden := struct {
		text     secret.Text
		verifier secret.Verifier
	}{text, verifier}

	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&out, verb+verb+verb, text, verifier, hidden)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "text", text, "verifier", verifier)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "text", text, "verifier", verifier)
	if err := json.NewEncoder(&out).Encode(text); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); strings.Contains(got, "canary") || strings.Contains(got, "SCRAM") {
		t.Errorf("a secret shows in:\n%s", got)
	}
}

func TestVerifierSurvivesJSON(t *testing.T) {
	want := newVerifier(t, "one")
	encoded, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got secret.Verifier
	if err := json.Unmarshal(encoded, &got); err != nil {
		t.Fatal(err)
	}
	if !got.Equal(want) || got.Equal(newVerifier(t, "two")) || string(got.Salt().Bytes) != "0123456789abcdef" {
		t.Errorf("decoded %s, want %s", got.Reveal(), want.Reveal())
	}
}

func TestMalformedVerifiersAreRefusedUnquoted(t *testing.T) {
	good := newVerifier(t, "one").Reveal()
	for name, text := range map[string]string{
		"cut short":       good[:len(good)-4],
		"trailing space":  good + " ",
		"zero iterations": strings.Replace(good, "$4096:", "$0:", 1),
		"not base64":      strings.Replace(good, "$4096:", "$4096:!", 1),
		"no keys":         good[:strings.LastIndex(good, "$")],
	} {
		_, err := secret.ParseVerifier(secret.NewText(text))
		if err == nil || strings.Contains(err.Error(), good[19:30]) {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}
