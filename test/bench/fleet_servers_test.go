package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	realServers = 20
	loginsAdded = 50
	sharedFile  = "shared/app0.sls"
)

// addLogins puts them in a file that all clusters share, and returns that.
func (p largePillar) addLogins(prefix string, n int) map[string]string {
	if !strings.Contains(p.files[sharedFile], "users:") {
		p.files[sharedFile] += "  users:\n"
	}
	for i := range n {
		p.files[sharedFile] += fmt.Sprintf("    %s_%d: {member_of: [app0_read]}\n", prefix, i)
	}
	return map[string]string{sharedFile: p.files[sharedFile]}
}

// BenchmarkFleetServers adds logins to real servers, all at once: by a commit, and by psql.
func BenchmarkFleetServers(b *testing.B) {
	p, repo := newSmallPillar(b, realServers), testbed.NewGitRepo(b)
	repo.Commit(p.files)
	m := startLiveMaster(b, repo, p.key)
	var servers []*testbed.Postgres
	var agents []*cli.Daemon
	for i, cluster := range p.clusters {
		servers = append(servers, testbed.StartPostgres(b, "fsync=on"))
		agents = append(agents, m.startAgent(cluster, servers[i], "--standalone"))
	}
	m.checkConverged(realServers)

	round := 0
	medians := interleave(5, func() time.Duration {
		round++
		m.awaitRest()
		return timed(func() { addLoginsByPsql(b, servers, fmt.Sprint("theirs", round)) })
	}, func() time.Duration {
		repo.Commit(p.addLogins(fmt.Sprint("ours", round), loginsAdded))
		defer m.checkConverged(realServers)
		return timed(func() { m.fetch(); awaitApplies(b, 1+round, agents...) })
	})
	for _, pg := range servers {
		const members = "SELECT count(*) FROM pg_roles WHERE rolname ~ '^(ours|theirs)' AND rolcanlogin AND pg_has_role(oid, 'app0_read', 'member')"
		if got, want := pg.SQL("postgres", members), fmt.Sprint(2*round*loginsAdded); got != want {
			b.Fatalf("a server has %s logins in the group, want %s", got, want)
		}
	}
	printTable(
		[]string{fmt.Sprintf("%d logins added to each of %d real servers", loginsAdded, realServers), "time", "over the floor"},
		[]string{"psql, all servers at once", seconds(medians[0]), "1"},
		[]string{"pgpillar, from the webhook until every agent has applied and checked", seconds(medians[1]), ratio(medians[1], medians[0])},
	)
}

func addLoginsByPsql(b *testing.B, servers []*testbed.Postgres, prefix string) {
	var sql strings.Builder
	for i := range loginsAdded {
		fmt.Fprintf(&sql, "CREATE ROLE %s_%d LOGIN; GRANT app0_read TO %[1]s_%[2]d;\n", prefix, i)
	}
	for _, pg := range servers {
		defer mustStart(b, pg.Command("psql", "-Xqw", "-d", pg.DSN("postgres"), "-c", sql.String()))()
	}
}

// awaitApplies reads the agents' logs, because to ask an agent would make it work.
func awaitApplies(b *testing.B, n int, agents ...*cli.Daemon) {
	deadline := time.Now().Add(time.Minute)
	for _, agent := range agents {
		for ; strings.Count(agent.Log(), `"release applied"`) < n; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("an agent has not applied %d releases", n)
			}
		}
	}
}
