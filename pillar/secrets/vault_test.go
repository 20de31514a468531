package secrets_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/test/testbed"
)

type vaultData = map[string]any

func refTo(kind pillar.SecretKind, path, key string) pillar.Secret {
	return pillar.Secret{Kind: kind, Position: pillar.Position{File: "app.sls", Line: 4}, Path: path, Key: key}
}

func vaultRef(path string) pillar.Secret { return refTo(pillar.SecretVault, path, "password") }

func generatedRef(path string) pillar.Secret { return refTo(pillar.SecretGenerate, path, "") }

// clearVaultVariables keeps the developer's own Vault out of a test.
func clearVaultVariables(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VAULT_") {
			t.Setenv(name, "")
		}
	}
}

// startAppVault starts a server with the password "pw" at secret/app, and a policy "app" that reads it.
func startAppVault(t *testing.T, start func(testing.TB) *testbed.Vault) *testbed.Vault {
	clearVaultVariables(t)
	v := start(t)
	v.Put("secret/app", vaultData{"password": "pw"})
	v.Write("sys/policy/app", vaultData{"policy": `path "secret/data/app" { capabilities = ["read"] }`})
	return v
}

func secretsAt(t *testing.T, address, token string, external ...vault.External) *secrets.Resolver {
	return openSecrets(t, secrets.Config{
		Vault: vault.Config{Address: address, Auth: vault.Auth{TokenFile: secretFile(t, token+"\r\n")}}, ExtPillar: external,
	})
}

func wantVaultError(t *testing.T, resolver *secrets.Resolver, ref pillar.Secret, want string) {
	t.Helper()
	_, err := resolveOne(t, resolver, ref)
	wantSecretError(t, err, want)
	if at, ok := errors.AsType[*pillar.Error](err); !ok || at.Position != ref.Position || !errors.Is(err, secrets.ErrVault) {
		t.Errorf("%v is not ErrVault at the reference", err)
	}
}

// vaultProxy stands before a real Vault and records what reaches it.
type vaultProxy struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
}

// startVaultProxy passes on each request for which intercept, if there is one, returns false.
func startVaultProxy(t *testing.T, v *testbed.Vault, intercept func(http.ResponseWriter, *http.Request) bool) *vaultProxy {
	target, err := url.Parse(v.Address)
	if err != nil {
		t.Fatal(err)
	}
	p, next := &vaultProxy{}, httputil.NewSingleHostReverseProxy(target)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.seen = append(p.seen, r.Method+" "+r.URL.Path)
		p.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *vaultProxy) count(prefix string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.seen), func(request string) bool { return !strings.HasPrefix(request, prefix) }))
}

func TestVaultReadsBothKVVersions(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	v.Write("sys/mounts/team/old", vaultData{"type": "kv"})
	v.Write("team/old/größe app", vaultData{"password": " one\n"})
	v.Put("secret/odd", vaultData{"empty": "", "number": 1234, "null": nil, "map": vaultData{"a": secretCanary}})
	v.Put("secret/deleted", vaultData{"password": secretCanary})
	v.Delete("secret/deleted")
	secrets := secretsAt(t, v.Address, v.Token)

	wantPassword(t, secrets, vaultRef("secret/app"), "pw")
	wantPassword(t, secrets, vaultRef("team/old/größe app"), " one\n")
	v.Put("secret/app", vaultData{"password": "changed"})
	wantPassword(t, secrets, vaultRef("secret/app"), "changed")
	for key, want := range map[string]string{"empty": "is empty", "number": "not a string", "null": "not a string", "map": "not a string", "absent": `no key "absent"`} {
		wantVaultError(t, secrets, refTo(pillar.SecretVault, "secret/odd", key), want)
	}
	for path, want := range map[string]string{
		"secret/absent": `app.sls:4: user "app": vault path secret/absent: there is no secret`, "team/old/absent": "there is no secret",
		"secret/deleted": "was deleted", "secret/data/app": "without data/", "typo/app": "no secrets engine", "secret": "not a secret below",
		"auth/token/lookup-self": "only KV engines", "sys/mounts": "only KV engines", "cubbyhole/x": "only KV engines",
	} {
		wantVaultError(t, secrets, vaultRef(path), want)
	}
}

func TestVaultIsAskedOncePerPathAndNeverForAnOddOne(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	proxy := startVaultProxy(t, v, nil)
	resolver := secretsAt(t, proxy.URL, v.Token, vault.External{Path: "secret/{cluster}"})
	external := refTo(pillar.SecretExternal, "", "password")
	for _, name := range []string{"..", ".", "", "a?version=1", "a#b", "%2e%2e", `a\b`, "a\nb", "a ", "a/b", "../../sys"} {
		requests := []secrets.Request{
			{Cluster: "c", Refs: map[string]pillar.Secret{name: generatedRef("")}},
			{Cluster: name, Refs: map[string]pillar.Secret{"app": generatedRef("")}},
			{Cluster: name, Refs: map[string]pillar.Secret{"app": external}},
		}
		if name != "a/b" {
			requests = append(requests, secrets.Request{Refs: map[string]pillar.Secret{"app": vaultRef("secret/" + name + "/app")}})
		}
		for _, request := range requests {
			request.Generate = true
			if _, _, err := resolver.ResolveRotations(t.Context(), request); err == nil || errors.Is(err, secrets.ErrVault) {
				t.Errorf("%q: got %v", name, err)
			}
		}
	}
	if n := proxy.count(""); n != 0 {
		t.Fatalf("%d requests reached Vault", n)
	}
	got, _, err := resolver.ResolveRotations(t.Context(), secrets.Request{
		Cluster: "app", Refs: map[string]pillar.Secret{"a": vaultRef("secret/app"), "b": generatedRef("secret/app"), "c": external},
	})
	if reads := proxy.count("GET /v1/secret/") - proxy.count("GET /v1/secret/data/app/rotation"); len(got) != 3 || err != nil || reads != 1 {
		t.Errorf("%d passwords from %d reads, %v", len(got), reads, err)
	}
}

func TestVaultExternalPillarMergesInOrder(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	v.Put("secret/common", vaultData{"a": "common", "b": "common", "db": vaultData{"kept": "common", "app": "common"}})
	v.Put("secret/prod/billing", vaultData{"b": "own"})
	v.Put("secret/nested/billing", vaultData{"app": "nested"})
	var config secrets.Config
	if err := yaml.Unmarshal([]byte(`ext_pillar:
  - vault: path=secret/common
  - vault: {conf: path=secret/absent}
  - vault: secret/{env}/{cluster}
  - vault: {path: "secret/nested/{minion}", nesting_key: db}
`), &config); err != nil {
		t.Fatal(err)
	}
	secrets := secretsAt(t, v.Address, v.Token, config.ExtPillar...)
	for key, want := range map[string]string{"a": "common", "b": "own", "db:app": "nested", "db:kept": "common"} {
		wantPassword(t, secrets, refTo(pillar.SecretExternal, "", key), want)
	}
	wantVaultError(t, secrets, refTo(pillar.SecretExternal, "", "a:b"), `secret/nested/billing: there is no key "a:b"`)
	v.Delete("secret/prod/billing")
	wantVaultError(t, secrets, refTo(pillar.SecretExternal, "", "b"), "secret/prod/billing: the secret was deleted")
	_, err := resolveOne(t, secretsAt(t, v.Address, v.Token), refTo(pillar.SecretExternal, "", "a"))
	wantSecretError(t, err, "--ext-pillar")
}

func TestVaultGeneratesAPasswordOnceAndOnlyWhenAllowed(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	var log strings.Builder
	t.Setenv("VAULT_TOKEN", v.Token)
	resolver, err := secrets.NewResolver(secrets.Config{Vault: vault.Config{Address: v.Address}}, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer resolver.Close()
	const path = "secret/pdb/billing/app"
	request := secrets.Request{Cluster: "billing", Refs: map[string]pillar.Secret{"app": generatedRef(""), "other": vaultRef("secret/app")}}
	if got, _, err := resolver.ResolveRotations(t.Context(), request); len(got) != 1 || err != nil || v.Get(path) != nil {
		t.Fatalf("without Generate: %v, %v, stored %v", got, err, v.Get(path))
	}
	request.Generate, request.Refs["other"] = true, vaultRef("secret/absent")
	if got, _, err := resolver.ResolveRotations(t.Context(), request); got != nil || err == nil || v.Get(path) != nil {
		t.Fatalf("beside a failure: %v, %v, stored %v", got, err, v.Get(path))
	}

	password, err := resolveOne(t, resolver, generatedRef(""))
	if err != nil || !regexp.MustCompile(`^[A-Z2-7]{26,}$`).MatchString(password) {
		t.Fatalf("generated %q, %v", password, err)
	}
	if diff := cmp.Diff(vaultData{"username": "app", "password": password}, v.Get(path)); diff != "" {
		t.Error(diff)
	}
	wantPassword(t, secretsAt(t, v.Address, v.Token), generatedRef(""), password)
	if second, err := resolveOne(t, resolver, refTo(pillar.SecretGenerate, "secret/own", "pw")); err != nil || second == password || v.Get("secret/own")["pw"] != second {
		t.Errorf("at a path of its own: %q, %v", second, err)
	}
	if text := log.String(); !strings.Contains(text, path) || strings.Contains(text, password) || strings.Contains(text, v.Token) {
		t.Errorf("log: %s", text)
	}
}

func TestVaultGeneratesNothingWhereItIsUnsafe(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	for _, path := range []string{"secret/deleted", "secret/destroyed", "secret/purged"} {
		if _, err := resolveOne(t, resolver, generatedRef(path)); err != nil {
			t.Fatal(err)
		}
	}
	v.Delete("secret/deleted")
	v.Write("secret/destroy/destroyed", vaultData{"versions": []int{1}})
	if _, err := v.Client.Logical().Delete("secret/metadata/purged"); err != nil {
		t.Fatal(err)
	}
	v.Put("secret/taken", vaultData{"api_key": secretCanary})
	v.Put("secret/emptied", vaultData{"password": ""})
	v.Put("secret/theirs", vaultData{"username": "other", "password": secretCanary})
	v.Write("sys/mounts/old", vaultData{"type": "kv"})
	v.Write("old/app", vaultData{"password": "kept"})

	proxy := startVaultProxy(t, v, nil)
	restarted := secretsAt(t, proxy.URL, v.Token)
	for path, want := range map[string]string{
		"secret/deleted": "was deleted", "secret/destroyed": "was deleted", "secret/taken": "never overwritten", "secret/emptied": "is empty",
		"secret/theirs": "another user", "old/new": "KV version 1", "typo/app": "no secrets engine", "secret/data/app": "without data/",
	} {
		wantVaultError(t, restarted, generatedRef(path), want)
	}
	wantPassword(t, restarted, generatedRef("old/app"), "kept")
	if n := proxy.count("PUT"); n != 0 {
		t.Errorf("%d writes reached Vault", n)
	}
	_, _, err := restarted.ResolveRotations(t.Context(), secrets.Request{
		Refs: map[string]pillar.Secret{"app": generatedRef("secret/purged")}, Generate: true, Generated: map[string]string{"app": "secret/purged"},
	})
	wantSecretError(t, err, "is gone")

	v.Write("sys/policy/half", vaultData{"policy": `
		path "secret/data/readable" { capabilities = ["read"] }
		path "secret/data/writable" { capabilities = ["create"] }`})
	limited := secretsAt(t, v.Address, v.Write("auth/token/create", vaultData{"policies": "half"}).Auth.ClientToken)
	wantVaultError(t, limited, generatedRef("secret/readable"), "needs create on secret/data/readable")
	wantVaultError(t, limited, generatedRef("secret/writable"), "needs read on secret/data/writable")
	if v.Get("secret/writable") != nil || v.Get("secret/purged") != nil {
		t.Error("a password was stored")
	}
}

func TestVaultGeneratorsThatRaceAgree(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	for name, capabilities := range map[string]string{"update": `"read", "create", "update"`, "create": `"read", "create"`} {
		v.Write("sys/policy/"+name, vaultData{"policy": `path "secret/data/*" { capabilities = [` + capabilities + `] }`})
		token := v.Write("auth/token/create", vaultData{"policies": name}).Auth.ClientToken
		// Neither write goes through until both generators have found the path empty.
		meeting := make(chan struct{})
		proxy := startVaultProxy(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPut {
				select {
				case meeting <- struct{}{}:
				case <-meeting:
				case <-t.Context().Done():
				}
			}
			return false
		})
		var passwords [2]string
		var errs [2]error
		var group sync.WaitGroup
		for i := range passwords {
			secrets := secretsAt(t, proxy.URL, token)
			group.Go(func() { passwords[i], errs[i] = resolveOne(t, secrets, generatedRef("secret/"+name)) })
		}
		group.Wait()
		stored, err := v.Client.KVv2("secret").Get(t.Context(), name)
		if err := errors.Join(append(errs[:], err)...); err != nil {
			t.Fatal(err)
		}
		if passwords[0] != passwords[1] || stored.Data["password"] != passwords[0] || stored.VersionMetadata.Version != 1 || proxy.count("PUT") != 2 {
			t.Errorf("got %q, and Vault holds %v in version %d", passwords, stored.Data, stored.VersionMetadata.Version)
		}
	}
}

func TestVaultSealedFailsOnlyWhatNeedsIt(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	resolver := secretsAt(t, v.Address, v.Token)
	password, err := resolveOne(t, resolver, generatedRef(""))
	if err != nil {
		t.Fatal(err)
	}
	v.Seal()
	wantVaultError(t, resolver, generatedRef(""), "Vault is sealed")
	wantVaultError(t, secretsAt(t, v.Address, v.Token), generatedRef("secret/new"), "Vault is sealed")
	_, _, err = resolver.ResolveRotations(t.Context(), secrets.Request{Refs: map[string]pillar.Secret{"a": vaultRef("secret/a"), "b": vaultRef("secret/b")}})
	if strings.Count(fmt.Sprint(err), "sealed") != 1 {
		t.Errorf("the outage is not reported once: %v", err)
	}
	plain := gpgRef("as typed")
	plain.Kind = pillar.SecretPlain
	wantPassword(t, resolver, plain, "as typed")
	v.Unseal()
	wantPassword(t, resolver, generatedRef(""), password)
}

func TestVaultThatHangsIsWaitedForOnce(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	back := make(chan struct{})
	proxy := startVaultProxy(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-back:
			return false
		case <-r.Context().Done():
			return true
		}
	})
	t.Setenv("VAULT_TOKEN", v.Token)
	secrets := openSecrets(t, secrets.Config{Vault: vault.Config{Address: proxy.URL, Timeout: time.Second}})
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { wantVaultError(t, secrets, generatedRef(""), "cannot reach Vault at "+proxy.URL) })
	}
	group.Wait()
	if n := proxy.count(""); n > 2 {
		t.Errorf("%d of 20 calls waited for Vault", n)
	}
	close(back)
	testbed.Eventually(t, func() error {
		_, err := resolveOne(t, secrets, vaultRef("secret/app"))
		return err
	})
}

func TestVaultIsNotConfusedWithAProxy(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	proxy := startVaultProxy(t, v, func(w http.ResponseWriter, r *http.Request) bool {
		status, ok := map[string]int{"/v1/secret/data/lost": http.StatusNotFound, "/v1/secret/data/portal": http.StatusOK}[r.URL.Path]
		if ok {
			http.Error(w, "<html>"+secretCanary, status)
		}
		return ok
	})
	secrets := secretsAt(t, proxy.URL, v.Token)
	wantVaultError(t, secrets, generatedRef("secret/lost"), "did not come from a Vault")
	wantVaultError(t, secrets, generatedRef("secret/portal"), "is not Vault's")
	if n := proxy.count("PUT"); n != 0 {
		t.Errorf("%d writes were tried", n)
	}
}
