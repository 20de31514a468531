package secrets_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// In these tests a proxy gives the failures, since only Vault Enterprise has performance standbys. The rest is a real Vault.

const appRoleLogin = "PUT /v1/auth/approle/login"

// singleUse gives a secret id that is good for one login. enableAppRole comes first.
func singleUse(t *testing.T, v *testbed.Vault) vault.Auth {
	id := v.Write("auth/approle/role/master/secret-id", vaultData{"num_uses": 1}).Data["secret_id"]
	return vault.Auth{Method: "approle", RoleID: "master-id", SecretIDFile: secretFile(t, fmt.Sprint(id))}
}

func failWith(w http.ResponseWriter, status int) bool {
	http.Error(w, `{"errors": ["not now"]}`, status)
	return true
}

func TestVaultIsAskedAgainUntilAStandbyHasCaughtUp(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	enableAppRole(t, v, vaultData{})
	v.Write("sys/policy/app", vaultData{"policy": `path "secret/data/*" { capabilities = ["read", "create"] }`})
	var requests atomic.Int32
	proxy := startVaultProxy(t, v, func(w http.ResponseWriter, _ *http.Request) bool {
		return requests.Add(1)%2 == 1 && failWith(w, http.StatusPreconditionFailed)
	})
	secrets := openSecrets(t, secrets.Config{Vault: vault.Config{Address: proxy.URL, Auth: singleUse(t, v)}})
	wantPassword(t, secrets, vaultRef("secret/app"), "pw")
	if password, err := resolveOne(t, secrets, generatedRef("secret/new")); err != nil || v.Get("secret/new")["password"] != password {
		t.Errorf("generated %q, %v", password, err)
	}
}

func TestVaultTokenOutlastsEveryPassingFailure(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	enableAppRole(t, v, vaultData{})
	for _, status := range []int{403, 412, 429, 500, 503} {
		for _, afterARead := range []bool{false, true} {
			t.Run(fmt.Sprint(status, " after a read: ", afterARead), func(t *testing.T) {
				var failing atomic.Bool
				proxy := startVaultProxy(t, v, func(w http.ResponseWriter, r *http.Request) bool {
					return failing.Load() && !strings.HasSuffix(r.URL.Path, "/login") && failWith(w, status)
				})
				resolver := openSecrets(t, secrets.Config{Vault: vault.Config{Address: proxy.URL, Auth: singleUse(t, v), Timeout: time.Second}})
				if afterARead {
					wantPassword(t, resolver, vaultRef("secret/app"), "pw")
				}
				failing.Store(true)
				if _, err := resolveOne(t, resolver, generatedRef("secret/new")); !errors.Is(err, secrets.ErrVault) || proxy.count("PUT /v1/secret") > 0 {
					t.Errorf("got %v, after %d writes", err, proxy.count("PUT /v1/secret"))
				}
				failing.Store(false)
				testbed.Eventually(t, func() error {
					_, err := resolveOne(t, resolver, vaultRef("secret/app"))
					return err
				})
				// A token that is denied even a look at itself may have been revoked, so a login is worth a try.
				if logins := proxy.count(appRoleLogin); logins != 1 && status != http.StatusForbidden {
					t.Errorf("%d logins", logins)
				}
			})
		}
	}
}

func TestVaultLoginOutlastsACallerThatGivesUp(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	enableAppRole(t, v, vaultData{})
	target, err := url.Parse(v.Address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	gaveUp, next := make(chan struct{}), httputil.NewSingleHostReverseProxy(target)
	next.ModifyResponse = func(*http.Response) error {
		giveUp()
		<-gaveUp
		return nil
	}
	proxy := httptest.NewServer(next)
	defer proxy.Close()
	resolver := openSecrets(t, secrets.Config{Vault: vault.Config{Address: proxy.URL, Auth: singleUse(t, v)}})
	if _, _, err := resolver.ResolveRotations(ctx, secrets.Request{Refs: map[string]pillar.Secret{"app": vaultRef("secret/app")}}); err == nil {
		t.Error("the caller was kept waiting")
	}
	close(gaveUp)
	wantPassword(t, resolver, vaultRef("secret/app"), "pw")
}

func TestVaultRenewalGoesOnAfterAFailure(t *testing.T) {
	v := startAppVault(t, testbed.StartVault)
	v.Write("sys/policy/renew", vaultData{"policy": `path "auth/token/renew-self" { capabilities = ["update"] }`})
	for status, options := range map[int]vaultData{
		http.StatusForbidden:          {"policies": "app", "ttl": "3s"},
		http.StatusServiceUnavailable: {"policies": []string{"app", "renew"}, "ttl": "3s", "no_default_policy": true},
	} {
		var renewals atomic.Int32
		proxy := startVaultProxy(t, v, func(w http.ResponseWriter, r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/renew-self") && renewals.Add(1) == 1 && failWith(w, status)
		})
		wantPassword(t, secretsAt(t, proxy.URL, v.Write("auth/token/create", options).Auth.ClientToken), vaultRef("secret/app"), "pw")
		testbed.Eventually(t, func() error {
			if renewals.Load() < 2 {
				return fmt.Errorf("no renewal followed the %d", status)
			}
			return nil
		})
	}
}
