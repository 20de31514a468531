// Package patroni learns from Patroni's configuration who this node is and how
// to reach it, and asks Patroni whether it leads.
package patroni

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Settings is the patroni key of agent.yaml.
type Settings struct {
	ConfigFile string `yaml:"config_file"`
	// StandbyScope is the scope of a standby cluster, where that is not the name of the cluster that it follows.
	StandbyScope string `yaml:"standby_scope"`

	// The rest override what ConfigFile says.
	URL      string `yaml:"url"`
	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Member is the Patroni on this node.
type Member struct {
	Scope, Name string
	// SocketDir is empty if PostgreSQL has no socket that this process can reach.
	SocketDir string
	Port      int
	// Accounts are the roles that Patroni logs in as: superuser, replication and rewind.
	Accounts []string

	settings Settings
	host     string
	api      *url.URL
	client   *http.Client
}

// ErrCitus refuses a member of a Citus formation.
var ErrCitus = errors.New("this node is in a Citus formation, which pgpillar does not support: " +
	"its groups share one scope and each has a leader of its own; remove the agent from its nodes")

// Open reads Patroni's configuration. It uses no network.
func Open(s Settings) (*Member, error) {
	c, err := readConfig(s.ConfigFile)
	if err != nil {
		return nil, err
	}
	// Patroni needs both keys, but may get one from a variable that the agent lacks.
	for _, key := range []string{"citus.group", "citus.database"} {
		if c.get(key) != "" {
			return nil, fmt.Errorf("Patroni's %s is set, so %w", key, ErrCitus) //nolint:staticcheck // It is a name.
		}
	}
	m := &Member{Scope: c.get("scope"), Name: cmp.Or(c.get("name"), c.get("postgresql.name")), Accounts: accounts(c), settings: s}
	for _, key := range []struct{ name, value string }{{"scope", m.Scope}, {"name", m.Name}} {
		if key.value == "" {
			return nil, c.lacks(key.name)
		}
	}
	if err := m.findServer(c); err != nil {
		return nil, err
	}
	if err := m.findAPI(c, s); err != nil {
		return nil, err
	}
	return m, nil
}

// CheckScope refuses a member that is not of the cluster. A standby cluster's scope must be named, and is never
// guessed: a clone is often made as a standby cluster, and once it is promoted it must not get its source's releases.
func (m *Member) CheckScope(cluster, standbyScope string) error {
	switch {
	case m.Scope == cluster, m.Scope == standbyScope:
		return nil
	case standbyScope != "":
		return fmt.Errorf("this node's Patroni scope is %q, which is neither the cluster %q nor its standby scope %q", m.Scope, cluster, standbyScope)
	}
	return fmt.Errorf("this node's Patroni scope is %q, and its token or certificate is for the cluster %q; enrol it under its scope, "+
		"or if it is a standby cluster of %[2]q, name that scope with `join --standby-scope` or patroni.standby_scope", m.Scope, cluster)
}

// DSN reaches the local PostgreSQL. It names no user, and never holds Patroni's password.
func (m *Member) DSN() string {
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	return fmt.Sprintf("host='%s' port=%d dbname=postgres", quote(cmp.Or(m.SocketDir, m.host)), m.Port)
}

func accounts(c *config) (names []string) {
	// Patroni still reads the layout from before there was an authentication key.
	for _, name := range []string{
		cmp.Or(c.get("postgresql.authentication.superuser.username"), c.get("postgresql.superuser.username"), "postgres"),
		cmp.Or(c.get("postgresql.authentication.replication.username"), c.get("postgresql.replication.username")),
		cmp.Or(c.get("postgresql.authentication.rewind.username"), c.get("postgresql.pg_rewind.username")),
	} {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (m *Member) findServer(c *config) (err error) {
	listen := c.get("postgresql.listen")
	if listen == "" {
		return c.lacks("postgresql.listen")
	}
	if m.host, m.Port, err = localAddress(listen, 5432); err != nil {
		return fmt.Errorf("%s: postgresql.listen: %w", c.source, err)
	}
	m.SocketDir = socketDir(c)
	return nil
}

// socketDir ignores use_unix_socket, which says only how Patroni itself connects.
func socketDir(c *config) string {
	const key = "postgresql.parameters.unix_socket_directories"
	data := c.path("postgresql.data_dir")
	dirs, set := c.lookup(key)
	if !set {
		dirs, set = c.dynamic(data, key)
	}
	if !set {
		// What distributions' builds default to, or else PostgreSQL's own default.
		if _, err := os.Stat("/var/run/postgresql"); err == nil {
			return "/var/run/postgresql"
		}
		return "/tmp"
	}
	var relative string
	for dir := range strings.SplitSeq(dirs, ",") {
		switch dir = strings.Trim(dir, `" `); {
		case filepath.IsAbs(dir):
			return dir
		case dir != "" && dir[0] != '@' && data != "":
			relative = cmp.Or(relative, filepath.Join(data, dir))
		}
	}
	// The data directory is closed to all but PostgreSQL's own user.
	if _, err := os.Stat(relative + "/."); errors.Is(err, fs.ErrPermission) {
		return ""
	}
	return relative
}

// localAddress picks, from HOST[,HOST...][:PORT], the way to reach the listener from its own machine.
func localAddress(listen string, port int) (string, int, error) {
	hosts := listen
	if colon := strings.LastIndex(listen, ":"); colon >= 0 {
		hosts = listen[:colon]
		port, _ = strconv.Atoi(strings.TrimSpace(listen[colon+1:])) // Refused below.
	}
	if port < 1 || port > 65535 {
		return "", 0, errors.New("it must be HOST:PORT")
	}
	var first string
	for host := range strings.SplitSeq(hosts, ",") {
		host = strings.Trim(host, "[] ")
		switch ip := net.ParseIP(host); {
		case host == "" || host == "*" || strings.EqualFold(host, "localhost"):
			return "localhost", port, nil
		case ip.IsLoopback():
			return host, port, nil
		case ip.Equal(net.IPv4zero):
			return "127.0.0.1", port, nil
		case ip.Equal(net.IPv6zero):
			return "::1", port, nil
		}
		first = cmp.Or(first, host)
	}
	return first, port, nil
}
