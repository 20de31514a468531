package secrets_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

func decodeSecretsConfig(text string) (config secrets.Config, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	err = decoder.Decode(&config)
	return config, err
}

func TestSecretsConfigSurvivesYAMLAndResolvesPaths(t *testing.T) {
	config, err := decodeSecretsConfig(`
gpg: {key_files: [new.asc, /keys/old.asc], passphrase_credential: gpg}
vault: {ca_file: ca.pem, timeout: 5s, auth: {method: approle, role_id: x, secret_id_file: ../id}}
ext_pillar: [vault: secret/a, vault: {path: secret/b, nesting_key: db}]`)
	if err != nil {
		t.Fatal(err)
	}
	written, err := yaml.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	if config, err = decodeSecretsConfig(string(written)); err != nil {
		t.Fatal(err)
	}
	config.ResolvePaths("/etc/p")
	if diff := cmp.Diff(secrets.Config{
		GPG: secrets.GPGConfig{KeyFiles: []string{"/etc/p/new.asc", "/keys/old.asc"}, PassphraseCredential: "gpg"},
		Vault: vault.Config{
			CAFile: "/etc/p/ca.pem", Timeout: 5 * time.Second, Auth: vault.Auth{Method: "approle", RoleID: "x", SecretIDFile: "/etc/id"},
		},
		ExtPillar: []vault.External{{Path: "secret/a"}, {Path: "secret/b", NestingKey: "db"}},
	}, config); diff != "" {
		t.Error(diff)
	}
}

func TestSecretsConfigFaultsAreFoundAtTheStart(t *testing.T) {
	clearVaultVariables(t)
	const address = "vault:\n  address: https://vault.invalid\n  "
	for text, want := range map[string]string{
		"vault: {namespace: db}":                              "no Vault is configured",
		"vault: {address: 'vault.invalid:8200'}":              "https://HOST:PORT",
		"vault: {address: 'https://a:CANARY@vault.invalid'}":  "https://HOST:PORT",
		address + "ca_file: /dev/null":                        "ca_file",
		address + "auth: {method: ldap}":                      `unknown method "ldap"`,
		address + "auth: {token: CANARY}":                     "field token not found",
		address + "auth: {role_id: x}":                        "method token takes token_file, not role_id",
		address + "auth: {method: approle}":                   "role_id",
		address + "auth: {method: jwt}":                       "needs jwt_file",
		address + "auth: {method: kubernetes}":                "needs role",
		address + "auth: {method: cert}":                      "client_cert_file",
		address + "auth: {method: cert, mount: ../sys}":       "not a valid Vault path",
		"ext_pillar: [git: master]":                           "no other external pillar",
		"ext_pillar: [secret/a]":                              "must be `vault: PATH`",
		"ext_pillar: [vault: {path: a/b, merge_strategy: x}]": "only one path, and nesting_key",
		"ext_pillar: [vault: [a]]":                            "vault takes a path",
		"ext_pillar: [vault: ]":                               "not a valid Vault path",
		"ext_pillar: [vault: 'secret/{pillar[roles]}']":       "{pillar[roles]} is not supported",
		"gpg: {key_files: [" + t.TempDir() + "/absent.asc]}":  "absent.asc",
		"gpg: {key_files: [" + t.TempDir() + "]}":             "--export-secret-keys",
	} {
		config, err := decodeSecretsConfig(text)
		if err == nil {
			_, err = secrets.NewResolver(config, nil)
		}
		wantSecretError(t, err, want)
	}
}

func TestSecretsReportEveryFailureAndReturnNoPassword(t *testing.T) {
	at := func(line int, kind pillar.SecretKind, text string) pillar.Secret {
		return pillar.Secret{Kind: kind, Position: pillar.Position{File: "a.sls", Line: line}, Text: secret.NewText(text)}
	}
	got, _, err := secretsWithKeys(t).ResolveRotations(t.Context(), secrets.Request{Refs: map[string]pillar.Secret{
		"c": at(3, "other", secretCanary), "b": at(2, pillar.SecretVerifier, secretCanary), "a": at(1, pillar.SecretPlain, ""),
	}})
	wantSecretError(t, err, "a.sls:1: user \"a\": the password is empty\na.sls:3: user \"c\": unknown kind of secret")
	if got != nil {
		t.Errorf("got %d passwords", len(got))
	}
}
