package secrets_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestAReplacedPasswordLeavesNothingOfItsRotation(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	v.Put("secret/app", vaultData{"username": "app_b", "password": "old", "host": "db.example"})
	v.Put("secret/app/rotation", vaultData{"user": "app", "step": "pending", "from": "app_b", "to": "app_a", "password": "old too"})
	request := secrets.Request{
		Refs:    map[string]pillar.Secret{"app": generatedRef("secret/app"), "a_twin": vaultRef("secret/app")},
		Logins:  func(user string) []string { return []string{user + "_a", user + "_b"} },
		Replace: []string{"app"}, Generate: true,
	}
	passwords, rotations, err := secretsAt(t, v.Address, v.Token).ResolveRotations(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	published, record := v.Get("secret/app"), v.Get("secret/app/rotation")
	if published["password"] == "old" || published["username"] != "app" || published["host"] != "db.example" {
		t.Errorf("the secret is %v", published)
	}
	if passwords["app"].Reveal() != published["password"] || passwords["a_twin"].Reveal() != published["password"] {
		t.Error("a user did not get the published password")
	}
	if r := rotations["app"]; record["step"] != "done" || record["password"] != nil || r.Step != secrets.RotationDone || r.Login != "app" {
		t.Errorf("the record is %v, and the rotation is at %s with %s", record, r.Step, r.Login)
	}
}

func TestVaultIsLeftAloneUnlessEverySecretResolves(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	request := func() secrets.Request {
		return secrets.Request{
			Refs:    map[string]pillar.Secret{"app": generatedRef("secret/app"), "new": generatedRef("secret/new")},
			Replace: []string{"app"}, Generate: true,
		}
	}
	preview, broken, gone, maybeGone := request(), request(), request(), request()
	preview.Generate, preview.Preview = false, true
	broken.Refs["other"] = vaultRef("secret/nothing")
	gone.Generated = map[string]string{"new": "secret/new"}
	maybeGone.MaybeGenerated = []string{"new"}

	passwords, _, err := resolver.ResolveRotations(t.Context(), preview)
	if err != nil || passwords["new"].Reveal() == "" || passwords["app"].Reveal() == "" || passwords["app"].Reveal() == "pw" {
		t.Errorf("a preview lacks a new password: %v", err)
	}
	for want, request := range map[string]secrets.Request{
		"secret/nothing": broken, "is gone from Vault; put it or another one back at secret/new": gone, "its first generated password": maybeGone,
	} {
		if _, _, err := resolver.ResolveRotations(t.Context(), request); !errors.Is(err, secrets.ErrVault) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if v.Get("secret/app")["password"] != "pw" || v.Get("secret/new") != nil {
		t.Error("something was written")
	}
}

func TestAPasswordThatCannotBeReplacedIsNotUsed(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	token := v.Write("auth/token/create", vaultData{"policies": []string{"app"}}).Auth.ClientToken
	passwords, _, err := secretsAt(t, v.Address, token).ResolveRotations(t.Context(), secrets.Request{
		Refs: map[string]pillar.Secret{"app": generatedRef("secret/app")}, Replace: []string{"app"}, Generate: true,
	})
	if len(passwords) > 0 || !errors.Is(err, secrets.ErrVault) || !strings.Contains(err.Error(), "needs create and update on secret/data/app") {
		t.Errorf("got %d passwords and %v", len(passwords), err)
	}
}
