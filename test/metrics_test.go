package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const monitoredPillar = `pgpillar:
  users: {app: {password: canary}, gone: {ensure: absent}}
  groups: {readers: {}, writers: {}}
  databases: {shop: {schemas: {sales: {}}, extensions: {pgcrypto: {}}}}
  grants: {reads: {to: readers, database: shop, schemas: sales, access: read}}
`

func TestEveryAlertFiresWhenItShould(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command(testbed.Program(t, "promtool"), "test", "rules", "../docs/monitoring/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	for _, name := range matches(`alert: (\w+)`, readFile(t, "../docs/monitoring/alerts.yaml")) {
		if !strings.Contains(readFile(t, "../docs/monitoring/alerts_test.yaml"), "alertname: "+name+"\n") {
			t.Errorf("alerts_test.yaml does not test %s", name)
		}
	}
}

func TestMetricsAreThoseThatDocsAlertsAndDashboardUse(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"fleet.yaml": "clusters: {a: {}}", "top.sls": "base: {a: [a]}", "a.sls": monitoredPillar})
	f.issue("siem/main")
	n := f.addNode("a")
	n.restartEager()
	f.await("a", protocol.StateConverged)
	n.SQL("postgres", "ALTER ROLE app CREATEDB")
	query := startPrometheus(t, f.http, n.http)

	for _, holds := range []string{
		`pgpillar_agent_info{cluster="a", node="pg.1"} == 1`,
		`pgpillar_agent_drift_statements_total == 1`,
		`pgpillar_agent_run_duration_seconds_sum > 0`,
		`pgpillar_agent_problems == 0 and pgpillar_agent_audit_backlog_events == 0`,
		`abs(time() - pgpillar_agent_oldest_password_timestamp_seconds) < 3600`,
		`pgpillar_agent_certificate_start_timestamp_seconds < time() and pgpillar_agent_certificate_expiry_timestamp_seconds > time()`,
		`sum(pgpillar_agent_resources) == 7 and sum(pgpillar_master_resources) == 7`,
		`pgpillar_master_resources{kind="group"} == 2`,
		`pgpillar_master_clusters == 1`,
		`count(pgpillar_master_certificate_expiry_timestamp_seconds > time()) == 5`,
		`count(pgpillar_master_enrolled == 1) == 3`,
		`pgpillar_master_audit_backlog_events > 5 and pgpillar_master_audit_used_ratio > 0`,
	} {
		testbed.Eventually(t, func() error { return query(holds, true) })
	}

	for daemon, base := range map[string]string{"master": f.http, "agent": n.http} {
		rows := slices.Sorted(maps.Keys(documented(t, "metrics.md", "The "+daemon)))
		if diff := cmp.Diff(rows, served(mustGet(t, base+"/metrics"), "pgpillar_"+daemon+"_")); diff != "" {
			t.Errorf("mend the %s's table in docs/metrics.md (-there +served):\n%s", daemon, diff)
		}
	}

	for _, expression := range shippedQueries(t) {
		if err := query(expression, false); err != nil {
			t.Error(err)
		}
		for _, selector := range matches(`(pgpillar_\w+(?:\{.*?\})?)`, expression) {
			if err := query(selector, true); err != nil {
				t.Error(err)
			}
		}
	}

	f.master.Stop()
	n.SQL("postgres", "ALTER ROLE app CREATEDB")
	testbed.Eventually(t, func() error {
		return query(`pgpillar_agent_connected == 0 and pgpillar_agent_audit_backlog_events > 0`, true)
	})
}

// served lists metrics as the manual does: by name, with the names of their labels.
func served(exposition, prefix string) (names []string) {
	for _, name := range matches(`# TYPE `+prefix+`(\w+)`, exposition) {
		for _, labels := range matches(`(?m)^`+prefix+name+`\{(.*)\}`, exposition) {
			name = strings.Split(name, "{")[0] + "{" + strings.Join(matches(`(\w+)="`, labels), ",") + "}"
		}
		names = append(names, name)
	}
	return slices.Sorted(slices.Values(names))
}

func shippedQueries(t *testing.T) []string {
	queries := matches(`expr: (.*)`, readFile(t, "../docs/monitoring/alerts.yaml"))
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readFile(t, "../docs/monitoring/dashboard.json")), &dashboard); err != nil || len(queries)*len(dashboard.Panels) == 0 {
		t.Fatalf("found no alerts or no panels: %v", err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$cluster", "a"))
		}
	}
	return queries
}

func matches(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// startPrometheus scrapes the daemons. A query fails if it is wrong, or must find something and does not.
func startPrometheus(t *testing.T, daemons ...string) (query func(expression string, mustFind bool) error) {
	var targets []string
	for _, base := range daemons {
		targets = append(targets, strconv.Quote(strings.TrimPrefix(base, "http://")))
	}
	dir, addr := t.TempDir(), testbed.ReserveAddr(t)
	config := testbed.WriteFile(t, filepath.Join(dir, "config.yaml"),
		"scrape_configs: [{job_name: all, scrape_interval: 1s, static_configs: [{targets: ["+strings.Join(targets, ", ")+"]}]}]")
	cli.Start(t, testbed.Program(t, "prometheus"), "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", addr)
	return func(expression string, mustFind bool) error {
		body, err := get("http://" + addr + "/api/v1/query?query=" + url.QueryEscape(expression))
		if err != nil || mustFind && !strings.Contains(body, `"value"`) {
			return errors.Join(fmt.Errorf("%s gives %s", expression, body), err)
		}
		return nil
	}
}
