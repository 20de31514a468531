package pgbouncer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/checkup"
)

const (
	checkName = "pgbouncer"
	// HowToList is the fix for Unlisted.
	HowToList = "add its admin console to `pgbouncer` in agent.yaml, or write `pgbouncer: []` if it serves another cluster"
)

// authLine matches the name on a line of auth_file. The password is not read.
var authLine = regexp.MustCompile(`(?m)^[ \t]*"((?:[^"\n]|"")*)"`)

// Examine changes nothing. Managed are the users that PgBouncer should look up on the server. needsTLS says that the pillar has hostssl lines.
func (all Consoles) Examine(ctx context.Context, managed []string, needsTLS bool) (checks checkup.List) {
	if err := all.Unlisted(); err != nil {
		checks.Warn(checkName, err.Error()+"; until then locks and rotations cannot finish", HowToList)
	} else if all == nil && hidesProcesses(procDir()) {
		checks.Warn(checkName, "other users' processes are hidden, so a PgBouncer on this node would not be noticed", "list it under `pgbouncer` in agent.yaml, or write `pgbouncer: []`")
	}
	for _, console := range all {
		if err := console.visit(ctx, func(s *session) error { return s.examine(ctx, &checks, managed, needsTLS) }); err != nil {
			checks.Fail(checkName, err.Error(), "start it, or correct its dsn in agent.yaml; the user must be in admin_users")
		}
	}
	return checks
}

func (s *session) examine(ctx context.Context, checks *checkup.List, managed []string, needsTLS bool) error {
	shown := map[string][]row{}
	for _, what := range []string{"CONFIG", "DATABASES", "USERS"} {
		rows, err := s.run(ctx, "SHOW "+what)
		if err != nil {
			return err
		}
		shown[what] = rows
	}
	// This changes nothing, since the console cannot be paused. A member of stats_users gets another answer.
	if _, err := s.run(ctx, "RESUME "+adminDatabase); err != nil && !refusedWith(err, "is not paused") {
		return fmt.Errorf("this user may not end clients: %w", err)
	}
	name, version := "PgBouncer at "+s.address, s.conn.ParameterStatus("server_version")
	checks.Pass(checkName, name+" answers, with version "+strings.TrimSuffix(version, "/bouncer"))
	var forced []string
	for _, r := range shown["DATABASES"] {
		if user := r["force_user"]; user != "" && r["name"] != adminDatabase {
			forced = append(forced, user)
			checks.Warn(checkName, fmt.Sprintf("%s runs every client of %q as %q, whoever logs in", name, r["name"], user),
				"remove user= from that line of [databases]; until then the clients' own privileges do not apply")
		}
	}
	config := map[string]string{}
	for _, r := range shown["CONFIG"] {
		config[r["key"]] = r["value"]
	}
	overTCP := func(r row) bool { return r["host"] != "" && !strings.HasPrefix(r["host"], "/") }
	if needsTLS && config["server_tls_sslmode"] == "disable" && slices.ContainsFunc(shown["DATABASES"], overTCP) {
		checks.Warn(checkName, name+" connects to PostgreSQL without TLS, so the hostssl lines of connects_from do not admit it", "set server_tls_sslmode = require, or declare `tls: false`")
	}
	if config["auth_file"] == "" {
		return nil
	}
	listed, certain := usersIn(config["auth_file"], shown["USERS"], forced)
	shadowed := slices.DeleteFunc(slices.Clone(managed), func(user string) bool { return !slices.Contains(listed, user) })
	const fix = "remove those lines and use auth_query; auth_file wins, so PgBouncer accepts its password after a lock or a rotation"
	switch {
	case len(shadowed) == 0:
	case certain:
		checks.Warn(checkName, fmt.Sprintf("the auth_file of %s has the managed users %q", name, shadowed), fix)
	default:
		checks.Warn(checkName, fmt.Sprintf("the auth_file of %s may have the managed users %q; the agent cannot read it", name, shadowed), "if so, "+fix)
	}
	return nil
}

// usersIn falls back on the users that the console knows. Those also come from [users] and, from 1.23, from auth_query.
func usersIn(authFile string, known []row, forced []string) (users []string, certain bool) {
	if text, err := os.ReadFile(authFile); err == nil && filepath.IsAbs(authFile) {
		for _, match := range authLine.FindAllSubmatch(text, -1) {
			users = append(users, strings.ReplaceAll(string(match[1]), `""`, `"`))
		}
		return users, true
	}
	for _, r := range known {
		if !slices.Contains(forced, r["name"]) {
			users = append(users, r["name"])
		}
	}
	return users, false
}
