//go:build linux

package install

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

// The page's headings for the places in which a cluster can keep its rules.
const (
	plainFile = "A plain file"
	localList = "A list in Patroni's file"
	dcsList   = "A list in the DCS"
)

const (
	// oldRules let in everyone but the agent.
	oldRules = `local all postgres trust
local replication all trust
host all all 127.0.0.1 255.255.255.255 md5
host replication all 127.0.0.1 255.255.255.255 md5`
	rulesQuery = `SELECT concat_ws(' ', type, database[1], user_name[1], address, netmask, auth_method, error) FROM pg_hba_file_rules`
	noList     = "postgresql: {pg_hba: null}"
)

// pageFor returns the page without the sections for the other layouts.
func pageFor(t *testing.T, layout string) string {
	page := read(t, "../../docs/install.md")
	for _, heading := range []string{plainFile, localList, dcsList} {
		section := regexp.MustCompile("(?s)### " + heading + "\n.*?\n##")
		if !section.MatchString(page) {
			t.Fatalf("the page has no section %q", heading)
		}
		if heading != layout {
			page = section.ReplaceAllString(page, "##")
		}
	}
	return page
}

// The commands run as they are written. Where the page says to edit a list, sed adds the item that the page names.
func TestTheAgentsRuleIsAddedAndTheOthersStay(t *testing.T) {
	needHosts(t)
	items := strings.Split(oldRules, "\n")
	inDCS := "bootstrap: {dcs: {postgresql: {pg_hba: [" + strings.Join(items, ", ") + "]}}}"
	inFile := "postgresql:\n  pg_hba:\n  - " + strings.Join(items, "\n  - ") + "\n"
	elsewhere := filepath.Join(testbed.ShortDir(t), "rules.conf")
	testbed.WriteFile(t, elsewhere, oldRules+"\n")
	must(t, os.Chmod(elsewhere, 0o644))
	must(t, os.Chmod(filepath.Dir(elsewhere), 0o777))
	for name, c := range map[string]struct {
		layout   string
		members  int
		overlays []string
	}{
		"no list":             {plainFile, 2, []string{noList}},
		"hba_file and a list": {plainFile, 1, []string{inFile, "postgresql: {parameters: {hba_file: " + elsewhere + "}}"}},
		"both lists":          {localList, 2, []string{inFile, inDCS}},
		"the DCS's list":      {dcsList, 2, []string{noList, inDCS}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := testbed.StartPatroni(t, "shop-prod", c.members, c.overlays...)
			if c.layout == plainFile {
				writePlainRules(t, cluster)
			}
			followStepTwo(t, cluster, c.layout)
			awaitAgentRuleFirst(t, cluster)
		})
	}
}

func followStepTwo(t *testing.T, cluster *testbed.Patroni, layout string) {
	step := regexp.MustCompile(`(?s)\n## 2\..*\n## 3\.`).FindString(pageFor(t, layout))
	var edit string
	if item := regexp.MustCompile("`(- local .*?)` as the first item").FindStringSubmatch(step); item != nil {
		edit = fmt.Sprintf(`sed -i 's/^\( *\)pg_hba:$/&\n\1%s/'`, item[1])
	}
	hosts, leader := map[string][]*host{}, cluster.Leader()
	for i, member := range cluster.Members {
		node := newNode(t, member, i+1)
		if hosts["each node"] = append(hosts["each node"], node); member == leader {
			hosts["the leader"] = []*host{node}
		}
		if layout == localList {
			node.run(edit + " " + filepath.Join(member.Config, "1.yml"))
		}
	}
	editor := testbed.WriteFile(t, filepath.Join(t.TempDir(), "editor"), "#!/bin/sh\n"+edit+` "$1"`)
	must(t, os.Chmod(editor, 0o700))
	for _, match := range block.FindAllStringSubmatch(step, -1) {
		for _, h := range hosts[match[1]] {
			h.run("export EDITOR=\"" + editor + "\"\necho y | {\n" + match[2] + "}")
		}
	}
}

// writePlainRules replaces the rules of initdb, which let in everyone.
func writePlainRules(t *testing.T, cluster *testbed.Patroni) {
	for _, member := range cluster.Members {
		must(t, os.WriteFile(member.SQL("postgres", "SHOW hba_file"), []byte(oldRules+"\n"), 0o600))
		member.SQL("postgres", "SELECT pg_reload_conf()")
	}
}

// awaitAgentRuleFirst waits until each member has loaded the agent's rule and kept the others.
func awaitAgentRuleFirst(t *testing.T, cluster *testbed.Patroni) {
	t.Helper()
	for _, member := range cluster.Members {
		testbed.Eventually(t, func() error {
			if rules := member.SQL("postgres", rulesQuery); rules != "local all pgpillar-agent peer\n"+oldRules {
				return fmt.Errorf("the rules of %s are:\n%s", member.Name, rules)
			}
			// The view shows the file. That the rule is loaded shows in how root is refused.
			out, _ := member.Command("psql", "-Xw", "-c", "", "-h", member.Dir, "-U", "pgpillar-agent", "postgres").CombinedOutput()
			if !strings.Contains(string(out), "Peer authentication failed") {
				return fmt.Errorf("%s answers: %s", member.Name, out)
			}
			return nil
		})
		run(t, member.Command("psql", "-Xw", "-c", "", "postgres://postgres:superuser-password@"+member.Addr+"/postgres"))
	}
	cluster.AwaitHealthy()
}
