package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/pgpillar/pgpillar/"

func dependencies(t *testing.T, pattern string) []string {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", module+pattern).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", pattern, err)
	}
	return strings.Fields(string(out))
}

func TestImportsRunOneWay(t *testing.T) {
	for from, allowed := range map[string][]string{
		"cmd":    {"master", "agent", "pillar", "states", "pkg"},
		"master": {"pillar", "states", "pkg"},
		"agent":  {"states", "pkg"},
		// The messages in pkg/protocol carry desired state and plans.
		"pkg":    {"states"},
		"pillar": {"pkg/secret", "pkg/textfile"},
		"states": {"pkg/secret", "pkg/textfile"},
	} {
		for _, dependency := range dependencies(t, from+"/...") {
			path, ours := strings.CutPrefix(dependency, module)
			within := func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }
			if ours && !within(from) && !slices.ContainsFunc(allowed, within) {
				t.Errorf("%s imports %s", from, path)
			}
		}
	}
}

func TestTheAgentLinksNoneOfTheMastersLibraries(t *testing.T) {
	linked := strings.Join(dependencies(t, "cmd/pgpillar-agent"), "\n")
	if !strings.Contains(linked, "github.com/jackc/pgx") {
		t.Fatalf("the list lacks even pgx:\n%s", linked)
	}
	for _, library := range []string{"open-policy-agent", "go-git", "hashicorp/vault", "openpgp", "nats-server", module + "master", module + "pillar"} {
		if strings.Contains(linked, library) {
			t.Errorf("the agent links %s", library)
		}
	}
}

// `go install` refuses a module that has these.
func TestGoModReplacesAndExcludesNothing(t *testing.T) {
	if found := matches(`(?m)^(replace|exclude)\b`, readFile(t, "../go.mod")); found != nil {
		t.Errorf("go.mod has %s", found)
	}
}

func TestTheRendererAndTheAuthorityStayApart(t *testing.T) {
	for from, unwanted := range map[string][]string{"pillar": {"pillar/git", "pillar/vault", "pillar/internal/gpg"}, "master/internal/pki": {"pillar"}, "pkg/wire": {"states"}} {
		for _, dependency := range dependencies(t, from) {
			if slices.Contains(unwanted, strings.TrimPrefix(dependency, module)) {
				t.Errorf("%s imports %s", from, dependency)
			}
		}
	}
}
