package secrets_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// vaultIdentity is a key, with a certificate that it signed itself.
type vaultIdentity struct {
	key                          *ecdsa.PrivateKey
	certificate, private, public string
}

func newVaultIdentity(t *testing.T) vaultIdentity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	encode := func(kind string) func([]byte, error) string {
		return func(der []byte, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			return pemText(kind, der)
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "master"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	return vaultIdentity{
		key, encode("CERTIFICATE")(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)),
		encode("PRIVATE KEY")(x509.MarshalPKCS8PrivateKey(key)), encode("PUBLIC KEY")(x509.MarshalPKIXPublicKey(key.Public())),
	}
}

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// serviceAccountToken signs the claims of a pod's token.
func (id vaultIdentity) serviceAccountToken(t *testing.T) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: id.key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(vaultData{
		"sub": "system:serviceaccount:db:master", "aud": []string{"vault"}, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
		"kubernetes.io": vaultData{"namespace": "db", "serviceaccount": vaultData{"name": "master", "uid": "1"}},
	}).Serialize()
	if err != nil {
		t.Fatal(err)
	}
	return token
}

// fakeTokenReview stands in for Kubernetes' API server, and vouches for one token.
func fakeTokenReview(t *testing.T, token string) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Spec struct{ Token string } }
		_ = json.NewDecoder(r.Body).Decode(&review)
		_ = json.NewEncoder(w).Encode(vaultData{"status": vaultData{
			"authenticated": review.Spec.Token == token, "audiences": []string{"vault"},
			"user": vaultData{"username": "system:serviceaccount:db:master", "uid": "1"},
		}})
	}))
	t.Cleanup(server.Close)
	return server
}

func enableAppRole(t *testing.T, v *testbed.Vault, role vaultData) vault.Auth {
	v.Write("sys/auth/approle", vaultData{"type": "approle"})
	role["role_id"], role["token_policies"] = "master-id", "app"
	v.Write("auth/approle/role/master", role)
	v.Write("auth/approle/role/master/custom-secret-id", vaultData{"secret_id": "right-" + secretCanary})
	return vault.Auth{Method: "approle", RoleID: "master-id", SecretIDFile: secretFile(t, "right-"+secretCanary+"\n")}
}

func TestVaultLogsInByEachMethodAndAgainAfterARevocation(t *testing.T) {
	v, id, stranger := startAppVault(t, testbed.StartVaultTLS), newVaultIdentity(t), newVaultIdentity(t)
	token := id.serviceAccountToken(t)
	review := fakeTokenReview(t, token)
	for mount, kind := range map[string]string{"cert": "cert", "ci/jwt": "jwt", "kubernetes": "kubernetes"} {
		v.Write("sys/auth/"+mount, vaultData{"type": kind})
	}
	v.Write("auth/cert/certs/master", vaultData{"certificate": id.certificate, "token_policies": "app"})
	v.Write("auth/ci/jwt/config", vaultData{"jwt_validation_pubkeys": id.public, "jwt_supported_algs": "ES256"})
	v.Write("auth/ci/jwt/role/master", vaultData{"role_type": "jwt", "user_claim": "sub", "bound_audiences": "vault", "token_policies": "app"})
	v.Write("auth/kubernetes/config", vaultData{
		"kubernetes_host": review.URL, "kubernetes_ca_cert": pemText("CERTIFICATE", review.Certificate().Raw), "disable_local_ca_jwt": true,
	})
	v.Write("auth/kubernetes/role/master", vaultData{
		"bound_service_account_names": "master", "bound_service_account_namespaces": "db", "audience": "vault", "token_policies": "app",
	})

	// A login method must never fall back on this token.
	t.Setenv("VAULT_TOKEN", v.Token)
	for mount, config := range map[string]vault.Config{
		"approle":    {Auth: enableAppRole(t, v, vaultData{})},
		"cert":       {Auth: vault.Auth{Method: "cert", Role: "master"}, ClientCertFile: secretFile(t, id.certificate), ClientKeyFile: secretFile(t, id.private)},
		"ci/jwt":     {Auth: vault.Auth{Method: "jwt", Mount: "ci/jwt", Role: "master", JWTFile: secretFile(t, token)}},
		"kubernetes": {Auth: vault.Auth{Method: "kubernetes", Role: "master", JWTFile: secretFile(t, token)}},
	} {
		t.Run(mount, func(t *testing.T) {
			config.Address, config.CAFile = v.Address, v.CAFile
			secrets := openSecrets(t, secrets.Config{Vault: config})
			revoke := func() { v.Write("sys/leases/revoke-prefix/auth/"+mount+"/login", vaultData{"sync": true}) }
			wantPassword(t, secrets, vaultRef("secret/app"), "pw")
			wantVaultError(t, secrets, vaultRef("secret/other"), "needs read on secret/data/other")
			revoke()
			wantPassword(t, secrets, vaultRef("secret/app"), "pw")

			for file, content := range map[string]string{
				config.Auth.SecretIDFile: "wrong-" + secretCanary, config.Auth.JWTFile: stranger.serviceAccountToken(t),
				config.ClientCertFile: stranger.certificate, config.ClientKeyFile: stranger.private,
			} {
				if file != "" {
					testbed.WriteFile(t, file, content)
				}
			}
			revoke()
			wantVaultError(t, secrets, vaultRef("secret/app"), "logging in to Vault by "+config.Auth.Method)
		})
	}
}

func TestVaultLoginAtAWrongMountIsNotTakenForAMissingSecret(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	config := vault.Config{Address: v.Address, Auth: vault.Auth{Method: "approle", Mount: "typo", RoleID: "x"}}
	wantVaultError(t, openSecrets(t, secrets.Config{Vault: config}), generatedRef(""), "logging in to Vault by approle: the answer was 403")
}

func awaitTokenEnd(t *testing.T, v *testbed.Vault, token string) {
	testbed.Eventually(t, func() error {
		if _, err := v.Client.Auth().Token().Lookup(token); err == nil {
			return errors.New("the token is alive")
		}
		return nil
	})
}

func TestVaultTokenIsRenewedWhileIdleAndReplacedOnceExpired(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	create := func(options vaultData) string {
		options["policies"] = "app"
		return v.Write("auth/token/create", options).Auth.ClientToken
	}
	open := func(auth vault.Auth, address string) *secrets.Resolver {
		secrets := openSecrets(t, secrets.Config{Vault: vault.Config{Address: address, Auth: auth}})
		wantPassword(t, secrets, vaultRef("secret/app"), "pw")
		return secrets
	}
	proxy := startVaultProxy(t, v, nil)
	byLogin := open(enableAppRole(t, v, vaultData{"token_ttl": 2, "token_max_ttl": 4}), proxy.URL)
	renewed := open(vault.Auth{TokenFile: secretFile(t, create(vaultData{"ttl": "4s"}))}, v.Address)
	fixed := create(vaultData{"ttl": "6s", "renewable": false})
	file := secretFile(t, fixed)
	expired := open(vault.Auth{TokenFile: file}, v.Address)

	awaitTokenEnd(t, v, fixed)
	wantPassword(t, renewed, vaultRef("secret/app"), "pw")
	wantPassword(t, byLogin, vaultRef("secret/app"), "pw")
	if logins := proxy.count("PUT /v1/auth/approle/login"); logins < 2 {
		t.Errorf("%d logins", logins)
	}
	for range 2 {
		wantVaultError(t, expired, generatedRef(""), "token has expired")
	}
	testbed.WriteFile(t, file, create(vaultData{"no_default_policy": true}))
	wantPassword(t, expired, vaultRef("secret/app"), "pw")
	wantVaultError(t, expired, vaultRef("secret/other"), "needs read on")
}

func TestVaultLoginIsNotRepeatedForEachCluster(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	proxy, auth := startVaultProxy(t, v, nil), enableAppRole(t, v, vaultData{})
	secrets := openSecrets(t, secrets.Config{Vault: vault.Config{Address: proxy.URL, Auth: auth}})
	for _, step := range [][2]string{{"wrong-", "logging in"}, {"right-", "permission denied"}} {
		testbed.WriteFile(t, auth.SecretIDFile, step[0]+secretCanary)
		for range 10 {
			wantVaultError(t, secrets, vaultRef("secret/other"), step[1])
		}
	}
	if logins := proxy.count("PUT /v1/auth/approle/login"); logins != 2 {
		t.Errorf("%d logins, want one refused and one granted", logins)
	}
}

// Namespaces need Vault Enterprise, so this shows only that each request names the right one.
func TestVaultRequestsNameTheNamespace(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	auth := enableAppRole(t, v, vaultData{})
	t.Setenv("VAULT_NAMESPACE", "from/env")
	for configured, want := range map[string]string{"": "from/env", "org/db": "org/db"} {
		proxy := startVaultProxy(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			if got := r.Header.Get("X-Vault-Namespace"); got != want {
				t.Errorf("%s is in namespace %q, want %q", r.URL.Path, got, want)
			}
			r.Header.Del("X-Vault-Namespace")
			return false
		})
		config := vault.Config{Address: proxy.URL, Namespace: configured, Auth: auth}
		wantPassword(t, openSecrets(t, secrets.Config{Vault: config}), vaultRef("secret/app"), "pw")
	}
}

func TestVaultVariablesFillOnlyWhatIsUnset(t *testing.T) {
	v := startAppVault(t, testbed.StartVaultTLS)
	with := func(config vault.Config) *secrets.Resolver {
		return openSecrets(t, secrets.Config{Vault: config})
	}
	ref := vaultRef("secret/app")
	_, err := resolveOne(t, with(vault.Config{}), ref)
	if wantSecretError(t, err, "no Vault is configured"); errors.Is(err, secrets.ErrVault) {
		t.Error("retrying cannot help without an address")
	}
	t.Setenv("VAULT_ADDR", v.Address)
	wantVaultError(t, with(vault.Config{}), ref, "set VAULT_TOKEN")
	t.Setenv("VAULT_TOKEN", v.Token)
	wantVaultError(t, with(vault.Config{}), ref, "certificate")
	t.Setenv("VAULT_CACERT", v.CAFile+"-typo")
	_, err = resolveOne(t, with(vault.Config{}), ref)
	wantSecretError(t, err, "a VAULT_* variable is wrong")
	t.Setenv("VAULT_CACERT", v.CAFile)
	t.Setenv("VAULT_WRAP_TTL", "1m")
	wantPassword(t, with(vault.Config{}), ref, "pw")
	if _, err := resolveOne(t, with(vault.Config{}), generatedRef("")); err != nil {
		t.Error(err)
	}

	t.Setenv("VAULT_SKIP_VERIFY", "true")
	wantVaultError(t, with(vault.Config{CAFile: secretFile(t, newVaultIdentity(t).certificate)}), ref, "certificate")
	t.Setenv("VAULT_AGENT_ADDR", "unix://"+t.TempDir()+"/absent")
	t.Setenv("VAULT_TOKEN", "wrong")
	wantPassword(t, with(vault.Config{Address: v.Address, Auth: vault.Auth{TokenFile: secretFile(t, v.Token)}}), ref, "pw")
}
