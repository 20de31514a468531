//go:build linux

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// pack packages the programs that the tests run, which spares a static build of everything.
func pack(t *testing.T, formats string) (dist string) {
	t.Helper()
	testbed.Program(t, "nfpm")
	dist = testbed.ShortDir(t)
	must(t, os.Chmod(dist, 0o755))
	cmd := exec.Command("../../cmd/packaging/build", dist)
	cmd.Env = append(os.Environ(), "BINARIES="+filepath.Dir(testbed.Program(t, "pgpillar")), "ARCHS="+runtime.GOARCH, "VERSION=v1.2.3-rc1", "FORMATS="+formats)
	run(t, cmd)
	return dist
}

func TestPackages(t *testing.T) {
	if os.Getenv(distVariable) != "" {
		t.Run("page", followThePage)
		return
	}
	testbed.Program(t, "dpkg")
	dist := pack(t, "deb rpm")
	root := t.TempDir()
	for _, program := range []string{"pgpillar", "pgpillar-agent"} {
		run(t, exec.Command("dpkg", "--extract", filepath.Join(dist, program+"_1.2.3~rc1_"+runtime.GOARCH+".deb"), root))
	}
	t.Run("checksums", func(t *testing.T) {
		cmd := exec.Command("sha256sum", "--check", "SHA256SUMS")
		cmd.Dir = dist
		if out := run(t, cmd); strings.Count(out, ".rpm: OK") != 2 || strings.Count(out, ".deb: OK") != 2 {
			t.Error(out)
		}
	})
	t.Run("contents", func(t *testing.T) { checkContents(t, root) })
	t.Run("units", func(t *testing.T) { checkUnits(t, root) })
	t.Run("page", func(t *testing.T) { runApart(t, dist) })
}

func checkContents(t *testing.T, root string) {
	manual := run(t, exec.Command("gzip", "-dc", root+"/usr/share/man/man1/pgpillar.1.gz", root+"/usr/share/man/man1/pgpillar-agent-run.1.gz"))
	cli.Result{Stdout: manual}.Says(t, "'billing-*", "--check", "pgpillar-master(1)")
	for file, want := range map[string]string{
		"usr/share/bash-completion/completions/pgpillar-agent":    "__start_pgpillar-agent",
		"usr/share/zsh/vendor-completions/_pgpillar":              "#compdef pgpillar",
		"usr/share/fish/vendor_completions.d/pgpillar-agent.fish": "complete -c pgpillar-agent",
		"usr/share/doc/pgpillar/docs/monitoring/alerts.yaml":      "alert:",
	} {
		cli.Result{Stdout: read(t, filepath.Join(root, file))}.Says(t, want)
	}

	// With its keys' comment marks taken off, a default configuration lacks only the files that it names.
	for daemon, command := range map[string][]string{"master": {"pgpillar", "master"}, "agent": {"pgpillar-agent"}} {
		text := regexp.MustCompile(`(?m)^#( {2}|\w)`).ReplaceAllString(read(t, filepath.Join(root, "etc/pgpillar", daemon+".yaml")), "$1")
		file := testbed.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), text)
		out, _ := exec.Command(command[0], append(command[1:], "run", "--check", "--config", file)...).CombinedOutput()
		cli.Result{Stdout: string(out)}.Says(t, "no such file")
	}
}

func checkUnits(t *testing.T, root string) {
	analyze := testbed.Program(t, "systemd-analyze")
	for _, name := range []string{"pgpillar-master.service", "pgpillar-agent.service", "pgpillar-forward@.service"} {
		// verify looks for the programs, which are not installed here.
		text := strings.ReplaceAll(read(t, filepath.Join(root, "usr/lib/systemd/system", name)), "=/usr/bin/", "="+root+"/usr/bin/")
		unit := testbed.WriteFile(t, filepath.Join(t.TempDir(), name), text)
		must(t, os.Chmod(unit, 0o644))
		if out := run(t, exec.Command(analyze, "verify", "--man=no", unit)); strings.Contains(out, "pgpillar") {
			t.Error(out)
		}
		run(t, exec.Command(analyze, "security", "--offline=true", "--threshold=25", unit))
	}
}
