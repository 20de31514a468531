package release

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// renewOn gives c's release for a server with these iterations, on which app has the stored salt. Zero stands for neither.
func renewOn(t *testing.T, releaser *Releaser, c *Candidate, server int, stored secret.Salt) bundle.Release {
	t.Helper()
	engine := &fakeEngine{salts: map[string]secret.Salt{"app": stored}}
	if server != 0 {
		engine.salts[secret.NewSalts] = secret.Salt{Iterations: server}
	}
	release, err := releaser.Renew(t.Context(), c, nil, History{}, engine)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func saltOf(iterations int) secret.Salt {
	return secret.Salt{Iterations: iterations, Bytes: []byte("0123456789abcdef")}
}

func toJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestNewVerifiersHaveTheServersIterations(t *testing.T) {
	c := candidate(t, "pgpillar: {users: {app: {password: one}}}")
	for name, test := range map[string]struct {
		server         int
		stored         secret.Salt
		verifier, same int
	}{
		"a new role":                       {server: 10000, verifier: 10000},
		"a server before 16":               {verifier: 4096},
		"a role on a server before 16":     {stored: saltOf(8192), verifier: 8192},
		"a role with the server's":         {server: 10000, stored: saltOf(10000), verifier: 10000},
		"a role with fewer":                {server: 10000, stored: saltOf(4096), verifier: 10000, same: 4096},
		"a role with more":                 {server: 4096, stored: saltOf(8192), verifier: 4096, same: 8192},
		"a role with too few":              {server: 10000, stored: saltOf(1), verifier: 10000},
		"a server that asks for too few":   {server: 1, stored: saltOf(4096), verifier: 4096},
		"a server that asks for very many": {server: 1 << 30, verifier: maxIterations},
	} {
		t.Run(name, func(t *testing.T) {
			release := renewOn(t, newReleaser(t), c, test.server, test.stored)
			password := release.Desired.Roles["app"].Password
			if verifier, same := password.Verifier.Salt().Iterations, password.Same.Salt().Iterations; verifier != test.verifier || same != test.same {
				t.Errorf("the verifier has %d iterations, and the one that is left alone %d", verifier, same)
			}
			if strings.Contains(toJSON(t, release), `"same"`) != (test.same != 0) {
				t.Error("the key `same` is in a bundle that does not use it, or is missing")
			}
			if stored, _ := secret.NewVerifier(secret.NewText("one"), test.stored); test.same != 0 && !password.Same.Equal(stored) {
				t.Error("the role's own verifier would not be recognised")
			}
		})
	}
}

func TestOtherIterationsAreNoChangeOfWhatIsAsked(t *testing.T) {
	releaser, c := newReleaser(t), candidate(t, "pgpillar: {users: {app: {password: one}}}")
	before := renewOn(t, releaser, c, 10000, saltOf(4096))
	if changed, err := releaser.SecretsChanged(t.Context(), c, before, History{}); changed || err != nil {
		t.Errorf("the secrets have changed: %v, %v", changed, err)
	}
	if changed, _ := releaser.SecretsChanged(t.Context(), candidate(t, "pgpillar: {users: {app: {password: two}}}"), before, History{}); !changed {
		t.Error("another password goes unnoticed")
	}
	after := renewOn(t, releaser, c, 10000, before.Desired.Roles["app"].Password.Verifier.Salt())
	if toJSON(t, Asked(before.Desired)) != toJSON(t, after.Desired) || before.Desired.Roles["app"].Password.Same.IsZero() {
		t.Error("setting the verifier changed what is asked, or Asked changed the release")
	}
}

func TestAGivenVerifierKeepsItsIterations(t *testing.T) {
	given, _ := secret.NewVerifier(secret.NewText("one"), saltOf(5000))
	c := candidate(t, "pgpillar: {users: {app: {password: '"+given.Reveal()+"'}}}")
	if password := renewOn(t, newReleaser(t), c, 10000, saltOf(4096)).Desired.Roles["app"].Password; !password.Verifier.Equal(given) || !password.Same.IsZero() {
		t.Errorf("it became one with %d iterations", password.Verifier.Salt().Iterations)
	}
}
