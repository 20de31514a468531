package patroni

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states/hba"
)

func TestOnlyAListThatMakesTheFileIsUsed(t *testing.T) {
	const list = `"pg_hba": ["local all all peer"]`
	for _, c := range []struct {
		shared, want string
		local        []string
	}{
		{list, "", []string{usual}},
		{list, "", []string{usual + "  pg_hba: [x]", "postgresql: {pg_hba: null}"}},
		{list + `, "parameters": {"hba_file": "/data/pg_hba.conf"}`, "", []string{usual + "  data_dir: /data"}},
		{list, "hides the list", []string{usual, "postgresql: {pg_hba: [x]}"}},
		{list, "hides the list", []string{usual + "  pg_hba: []"}},
		{list, "hides the list", []string{usual + "  pg_hba:"}},
		{list, "hba_file is set", []string{usual + "    hba_file: /etc/hba.conf"}},
		{list + `, "parameters": {"hba_file": "/etc/hba.conf"}`, "hba_file is set", []string{usual}},
		{list + `, "pg_hba_replica": []`, "pg_hba_replica replaces", []string{usual}},
		{list, "pg_hba_primary replaces", []string{usual + "  pg_hba_primary: [x]"}},
		{`"pg_hba": []`, "has no postgresql.pg_hba", []string{usual}},
		{`"pg_hba": ["local all all peer", {"a": "b"}]`, "has no postgresql.pg_hba", []string{usual}},
		{list + `}, "standby_cluster": {"host": "x"`, "standby cluster", []string{usual}},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"postgresql": {`+c.shared+`}}`)
		}))
		m, err := open(t, Settings{URL: server.URL}, c.local...)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := m.ReadHBA(t.Context()); err != nil || !strings.Contains(got.Unused, c.want) || (got.Unused == "") != (c.want == "") {
			t.Errorf("%s with %q: got %q, %v", c.shared, c.local, got.Unused, err)
		}
		server.Close()
	}
}

func TestAWriteFindsItsCredentials(t *testing.T) {
	list := hba.List{"local all all peer"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "api" || password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"postgresql": map[string]any{"pg_hba": list}})
	}))
	defer server.Close()
	const none = "restapi: {authentication: null}\n"
	for _, c := range []struct{ overlay, variable, want string }{
		{"", "", ""},
		{none + "ctl: {authentication: {username: api, password: hunter2}}", "", ""},
		{"restapi: {authentication: null, auth: 'api:hunter2'}", "", ""},
		{"restapi: {authentication: {password: old}}", "hunter2", ""},
		{"", "hunter3", "refuses the agent's password"},
		{none, "", "the agent has none"},
	} {
		t.Setenv("PATRONI_RESTAPI_PASSWORD", c.variable)
		m, err := open(t, Settings{URL: server.URL}, usual, c.overlay)
		if err != nil {
			t.Fatal(err)
		}
		err = m.ReplaceHBA(t.Context(), list, list)
		if (err == nil) != (c.want == "") || err != nil && (!errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter")) {
			t.Errorf("%+v: %v", c, err)
		}
		if err := m.ReplaceHBA(t.Context(), list, nil); !errors.Is(err, ErrRefused) {
			t.Errorf("an empty list: %v", err)
		}
	}
}
