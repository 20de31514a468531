package patroni

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/states/hba"
)

const (
	// configTimeout leaves Patroni its default retry_timeout to reach the DCS.
	configTimeout = 12 * time.Second
	maxConfig     = 8 << 20
	// fenceKey is in the shared settings for the moment of a write. Patroni ignores keys that it does not know.
	fenceKey = "pgpillar_writing"
)

// SharedHBA is postgresql.pg_hba in the DCS.
type SharedHBA struct {
	List hba.List
	// Unused says why this member's pg_hba.conf is not made from the list, or why nothing may be written to it.
	Unused string
	// LoopWait is how long a member may take to notice a change.
	LoopWait time.Duration
}

// The errors after which the list is surely as it was.
var (
	ErrChanged = errors.New("someone else changed Patroni's configuration meanwhile")
	ErrRefused = errors.New("the list in Patroni's DCS was not changed")
)

// sharedSettings takes any type for a value, as Patroni does.
type sharedSettings struct {
	LoopWait       any `json:"loop_wait"`
	StandbyCluster any `json:"standby_cluster"`
	PostgreSQL     map[string]any
}

// list is nil unless pg_hba is a list of strings.
func (s sharedSettings) list() (list hba.List) {
	entries, _ := s.PostgreSQL["pg_hba"].([]any)
	for _, entry := range entries {
		text, isText := entry.(string)
		if !isText {
			return nil
		}
		list = append(list, text)
	}
	return list
}

// ReadHBA reads the DCS, and Patroni's local configuration as it is now.
func (m *Member) ReadHBA(ctx context.Context) (SharedHBA, error) {
	c, err := readConfig(m.settings.ConfigFile)
	if err != nil {
		return SharedHBA{}, err
	}
	// GET /config answers from what Patroni last read, which can be a loop_wait old. GET /cluster makes it read again.
	var shared sharedSettings
	for _, path := range []string{"cluster", "config"} {
		if shared, err = m.send(ctx, m.client, http.MethodGet, path, nil, nil); err != nil {
			return SharedHBA{}, err
		}
	}
	found := SharedHBA{List: shared.list(), Unused: whyUnused(c, shared), LoopWait: 10 * time.Second}
	if wait, err := time.ParseDuration(fmt.Sprint(shared.LoopWait, "s")); err == nil {
		found.LoopWait = wait
	}
	return found, nil
}

func whyUnused(c *config, shared sharedSettings) string {
	for _, key := range []string{"pg_hba_primary", "pg_hba_replica", "pg_hba_standby_leader"} {
		if _, inDCS := shared.PostgreSQL[key]; inDCS || c.overrides(key) {
			return "Patroni's postgresql." + key + " replaces the list in its DCS"
		}
	}
	parameters, _ := shared.PostgreSQL["parameters"].(map[string]any)
	sharedFile, _ := parameters["hba_file"].(string)
	file := cmp.Or(c.get("postgresql.parameters.hba_file"), sharedFile)
	standby, _ := shared.StandbyCluster.(map[string]any)
	switch {
	case c.overrides("pg_hba"):
		return "postgresql.pg_hba in " + c.source + " hides the list in Patroni's DCS"
	case file != "" && file != filepath.Join(cmp.Or(c.path("postgresql.config_dir"), c.path("postgresql.data_dir")), "pg_hba.conf"):
		return "hba_file is set, so Patroni does not write pg_hba.conf"
	case len(shared.list()) == 0:
		return "Patroni's DCS has no postgresql.pg_hba list, and a new one would replace the whole file"
	case len(standby) > 0:
		return "this is a standby cluster, in which pgpillar writes nothing"
	}
	return ""
}

// overrides tells whether the local configuration hides a shared key of the postgresql section. A null does so too,
// unless it is in a later file than the first that has the section: there it only takes the local key away.
func (c *config) overrides(key string) (hides bool) {
	first := true
	for _, layer := range slices.Backward(c.layers) {
		section := child(layer, "postgresql", map[*yaml.Node]bool{})
		if section == nil {
			continue
		}
		if value := child(section, key, map[*yaml.Node]bool{}); value != nil {
			hides = first || value.ShortTag() != "!!null"
		}
		first = false
	}
	return hides
}

// ReplaceHBA writes the list if it still is before.
//
// PATCH /config takes no version, so two requests stand in for one. The first sets fenceKey. That makes every `patronictl edit-config`
// which has already read the configuration fail, and its answer is the list at that instant. The second writes the list and removes the key.
// Only a change of pg_hba that both begins and ends between the two can be lost.
func (m *Member) ReplaceHBA(ctx context.Context, before, after hba.List) error {
	if len(before) == 0 || len(after) == 0 {
		return fmt.Errorf("%w: an empty list leaves the old pg_hba.conf in place; add a line of your own to it", ErrRefused)
	}
	client, login, err := m.writingClient()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	defer client.CloseIdleConnections()
	patch := func(body map[string]any) (sharedSettings, error) {
		return m.send(ctx, client, http.MethodPatch, "config", login, body)
	}
	now, err := patch(map[string]any{fenceKey: rand.Text()})
	switch {
	case errors.Is(err, ErrChanged):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case slices.Equal(now.list(), before):
		_, err = patch(map[string]any{fenceKey: nil, "postgresql": map[string]any{"pg_hba": after}})
	default:
		err = ErrChanged
	}
	if err != nil {
		_, _ = patch(map[string]any{fenceKey: nil}) // If the key stays, it does no harm, and the next write removes it.
	}
	return err
}

// writingClient reads the credentials only now, so that they are not kept, and a change needs no restart.
func (m *Member) writingClient() (*http.Client, *url.Userinfo, error) {
	c, err := readConfig(m.settings.ConfigFile)
	if err != nil {
		return nil, nil, err
	}
	transport := &http.Transport{}
	if m.api.Scheme == "https" {
		trust := newTrust(c, m.settings, m.api.Hostname(), "optional")
		if transport.TLSClientConfig, err = trust.config(); err != nil {
			return nil, nil, err
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: m.client.CheckRedirect}, credentials(c), nil
}

// credentials prefers those that this member itself asks for. It returns nil if there are none.
func credentials(c *config) *url.Userinfo {
	for _, section := range []string{"restapi", "ctl"} {
		// The keys without "authentication" find the variables, such as PATRONI_RESTAPI_USERNAME.
		user := cmp.Or(c.get(section+".username"), c.get(section+".authentication.username"))
		password := cmp.Or(c.get(section+".password"), c.get(section+".authentication.password"))
		if user == "" {
			user, password, _ = strings.Cut(c.get(section+".auth"), ":")
		}
		if user != "" {
			return url.UserPassword(user, password)
		}
	}
	return nil
}

// send never quotes an answer, which may hold a password.
func (m *Member) send(ctx context.Context, client *http.Client, method, path string, login *url.Userinfo, body map[string]any) (shared sharedSettings, _ error) {
	ctx, cancel := context.WithTimeout(ctx, configTimeout)
	defer cancel()
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // It holds only strings.
	}
	request, err := http.NewRequestWithContext(ctx, method, m.api.JoinPath(path).String(), bytes.NewReader(text))
	if err != nil {
		return shared, err
	}
	if password, set := login.Password(); set {
		request.SetBasicAuth(login.Username(), password)
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return shared, fmt.Errorf("no answer from Patroni at %s: %w", m.api.Redacted(), failed.Err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusConflict:
		return shared, ErrChanged
	case status == http.StatusUnauthorized && login == nil:
		return shared, errors.New("the REST API needs a password, and the agent has none; put restapi.authentication in the file that " +
			"patroni.config_file names, or give the agent PATRONI_RESTAPI_USERNAME and PATRONI_RESTAPI_PASSWORD")
	case status == http.StatusUnauthorized:
		return shared, errors.New("the REST API refuses the agent's password; check restapi.authentication in the file that " +
			"patroni.config_file names, and the agent's PATRONI_RESTAPI_PASSWORD")
	case status == http.StatusForbidden:
		return shared, errors.New("the REST API denies access; check restapi.allowlist, and the agent's patroni.cert_file and patroni.key_file")
	case status != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxConfig)).Decode(&shared) != nil:
		return shared, fmt.Errorf("%s /%s got no usable answer from Patroni (status %d); see its log", method, path, status)
	}
	return shared, nil
}
