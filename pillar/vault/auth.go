package vault

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/vault/api"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

const (
	methodToken      = "token"
	methodAppRole    = "approle"
	methodCert       = "cert"
	methodJWT        = "jwt"
	methodKubernetes = "kubernetes"

	serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// Auth says how to log in. Its files are read at each login, so they can be replaced while the master runs.
type Auth struct {
	// Method is token (the default), approle, cert, jwt or kubernetes.
	Method string `yaml:"method,omitempty"`
	// Mount is where the method is enabled, by default under its own name.
	Mount string `yaml:"mount,omitempty"`
	// Role is for cert, jwt and kubernetes.
	Role         string `yaml:"role,omitempty"`
	TokenFile    string `yaml:"token_file,omitempty"`
	RoleID       string `yaml:"role_id,omitempty"`
	RoleIDFile   string `yaml:"role_id_file,omitempty"`
	SecretIDFile string `yaml:"secret_id_file,omitempty"`
	// JWTFile is for jwt and kubernetes, where it defaults to the pod's service account token.
	JWTFile string `yaml:"jwt_file,omitempty"`
}

func (a Auth) method() string { return cmp.Or(a.Method, methodToken) }

// check also refuses a key of another method, which would otherwise be ignored in favour of VAULT_TOKEN.
func (a Auth) check() error {
	takes, known := map[string][]string{
		methodToken:      {"token_file"},
		methodAppRole:    {"mount", "role_id", "role_id_file", "secret_id_file"},
		methodCert:       {"mount", "role"},
		methodJWT:        {"mount", "role", "jwt_file"},
		methodKubernetes: {"mount", "role", "jwt_file"},
	}[a.method()]
	if !known {
		return fmt.Errorf("unknown method %q; use token, approle, cert, jwt or kubernetes", a.Method)
	}
	for _, key := range []struct{ name, value string }{
		{"mount", a.Mount}, {"role", a.Role}, {"token_file", a.TokenFile}, {"role_id", a.RoleID},
		{"role_id_file", a.RoleIDFile}, {"secret_id_file", a.SecretIDFile}, {"jwt_file", a.JWTFile},
	} {
		if key.value != "" && !slices.Contains(takes, key.name) {
			return fmt.Errorf("method %s takes %s, not %s", a.method(), strings.Join(takes, ", "), key.name)
		}
	}
	switch {
	case a.Method == methodAppRole && (a.RoleID == "") == (a.RoleIDFile == ""):
		return errors.New("method approle needs either role_id or role_id_file")
	case a.Method == methodJWT && a.JWTFile == "":
		return errors.New("method jwt needs jwt_file")
	case a.Method == methodKubernetes && a.Role == "":
		return errors.New("method kubernetes needs role")
	}
	_, err := CleanPath(a.loginPath())
	return err
}

func (a Auth) loginPath() string {
	return "auth/" + strings.TrimPrefix(strings.Trim(cmp.Or(a.Mount, a.method()), "/"), "auth/") + "/login"
}

// token returns the token of the token method.
func (a Auth) token() (secret.Text, error) {
	if a.TokenFile != "" {
		return credential.ReadToken(a.TokenFile)
	}
	token := strings.TrimSpace(os.Getenv(api.EnvVaultToken))
	if token == "" {
		return secret.Text{}, errors.New("there is no token; set VAULT_TOKEN, or vault.auth in the master's configuration")
	}
	return secret.NewText(token), nil
}

// loginRequest returns what the other methods send to log in.
func (a Auth) loginRequest() (map[string]string, error) {
	request, files := map[string]string{}, [][2]string{}
	switch a.Method {
	case methodAppRole:
		request["role_id"] = a.RoleID
		files = [][2]string{{"role_id", a.RoleIDFile}, {"secret_id", a.SecretIDFile}}
	case methodCert:
		request["name"] = a.Role
	case methodJWT, methodKubernetes:
		request["role"] = a.Role
		files = [][2]string{{"jwt", cmp.Or(a.JWTFile, serviceAccountToken)}}
	}
	for _, file := range files {
		if field, name := file[0], file[1]; name != "" {
			value, err := credential.ReadToken(name)
			if err != nil {
				return nil, fmt.Errorf("%s_file: %w", field, err)
			}
			request[field] = value.Reveal()
		}
	}
	return request, nil
}
