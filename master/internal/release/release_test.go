package release

import (
	"context"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

func candidate(t *testing.T, sls string) *Candidate {
	t.Helper()
	revision, err := Open(git.Commit{Files: fstest.MapFS{
		"top.sls": {Data: []byte("base: {'*': [app]}")},
		"app.sls": {Data: []byte(sls)},
	}}, new(fleet.Cache))
	if err != nil {
		t.Fatal(err)
	}
	c, err := revision.Compile(t.Context(), "dev")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newReleaser(t *testing.T) *Releaser {
	t.Helper()
	secrets, err := secrets.NewResolver(secrets.Config{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(secrets.Close)
	return &Releaser{Secrets: secrets, SaltKey: []byte("key")}
}

// fakeEngine stands in for a server. It gives one plan for every release, and keeps those that it was asked about.
type fakeEngine struct {
	salts   map[string]secret.Salt
	plan    states.Plan
	planned []bundle.Release
}

func (e *fakeEngine) Salts(context.Context) (map[string]secret.Salt, error) { return e.salts, nil }

func (e *fakeEngine) Plan(_ context.Context, release bundle.Release) (states.Plan, error) {
	e.planned = append(e.planned, release)
	return e.plan, nil
}

func TestOnlyASaneStoredSaltIsUsedAgain(t *testing.T) {
	releaser := newReleaser(t)
	c := candidate(t, "pgpillar: {users: {app: {password: one}}}")
	saltGiven := func(stored secret.Salt) secret.Salt {
		salts := func(context.Context) (map[string]secret.Salt, error) {
			return map[string]secret.Salt{"app": stored}, nil
		}
		desired, _, err := releaser.resolve(t.Context(), c, salts, c.secretRequest(History{}))
		if err != nil {
			t.Fatal(err)
		}
		return desired.Roles["app"].Password.Verifier.Salt()
	}

	sixteen := []byte("0123456789abcdef")
	if got := saltGiven(secret.Salt{Iterations: 8192, Bytes: sixteen}); got.Iterations != 8192 || string(got.Bytes) != string(sixteen) {
		t.Errorf("a sane salt became %+v", got)
	}
	fresh := saltGiven(secret.Salt{})
	for _, stored := range []secret.Salt{{Iterations: 1, Bytes: sixteen}, {Iterations: 1 << 30, Bytes: sixteen}, {Iterations: 4096, Bytes: []byte("x")}} {
		if got := saltGiven(stored); got.Iterations != 4096 || string(got.Bytes) != string(fresh.Bytes) || len(got.Bytes) != 16 {
			t.Errorf("%+v became %+v", stored, got)
		}
	}
	if !c.Desired.Roles["app"].Password.Verifier.IsZero() {
		t.Error("resolving changed the candidate")
	}
}

func TestASecretThatIsAHashIsNotHashedAgain(t *testing.T) {
	salt := secret.Salt{Iterations: 4096, Bytes: []byte("0123456789abcdef")}
	given, err := secret.NewVerifier(secret.NewText("one"), salt)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := verifierOf(secret.NewText(given.Reveal()), salt); err != nil || !got.Equal(given) {
		t.Errorf("a verifier became %s, %v", got.Reveal(), err)
	}
	for _, hash := range []string{"md5" + strings.Repeat("0a", 16), given.Reveal()[:40]} {
		if _, err := verifierOf(secret.NewText(hash), salt); err == nil || strings.Contains(err.Error(), hash) {
			t.Errorf("%s gives %v", hash, err)
		}
	}
}

func TestCandidatesDifferByContentAlone(t *testing.T) {
	base := candidate(t, "pgpillar: {users: {a: {password: one}, b: {}}}")
	if !base.Same(candidate(t, "other: key\npgpillar:\n  users:\n    b:\n    a: {password: 'one'}\n")) {
		t.Error("layout and other keys made a difference")
	}
	for _, sls := range []string{"pgpillar: {users: {a: {password: two}, b: {}}}", "pgpillar: {users: {a: {password: one}, b: {createdb: yes}}}"} {
		if base.Same(candidate(t, sls)) {
			t.Errorf("no difference in %s", sls)
		}
	}
}

func (e *fakeEngine) ReadCatalog(context.Context, protocol.CatalogRequest) (protocol.Catalog, error) {
	return protocol.Catalog{}, nil
}

func (e *fakeEngine) Endpoints(context.Context) (protocol.Endpoints, error) {
	return protocol.Endpoints{}, nil
}
