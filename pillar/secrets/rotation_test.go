package secrets_test

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestARotationWritesOnlyOverWhatItRead(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	look := func() *secrets.Rotation {
		_, found, err := resolver.ResolveRotations(t.Context(), secrets.Request{Refs: map[string]pillar.Secret{"app": generatedRef("secret/app")}})
		if err != nil {
			t.Fatal(err)
		}
		return found["app"]
	}
	fails := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	winner, loser := look(), look()
	if err := winner.Begin(t.Context(), "app"); err != nil || len(v.Get("secret/app")) != 1 || look().Password.Reveal() != "pw" {
		t.Fatalf("the beginning failed, or shows in the published secret: %v", err)
	}
	fails(loser.Begin(t.Context(), "app"), "has changed since")

	successor := look()
	if err := successor.Publish(t.Context()); err != nil || v.Get("secret/app")["password"] != winner.Pending.Reveal() {
		t.Fatalf("another master did not publish the pending password: %v", err)
	}
	fails(winner.Publish(t.Context()), "has changed since")

	v.Put("secret/app/rotation", vaultData{"unrelated": "kept"})
	fails(look().Begin(t.Context(), "app"), "never overwritten")
}
