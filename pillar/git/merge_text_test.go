package git

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

// A pillar repeats its lines, which is where two diff algorithms part ways.
func TestMergesTextAsGitDoes(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	user := func() string {
		return fmt.Sprintf("  u%d:\n    member_of: rw\n    limit: %d\n\n", random.Int(), random.IntN(2))
	}
	change := func(users []string) string {
		users = slices.Clone(users)
		for range 1 + random.IntN(2) {
			switch i := random.IntN(len(users)); random.IntN(4) {
			case 0:
				users = slices.Insert(users, i, user())
			case 1:
				users = slices.Delete(users, i, i+1)
			case 2:
				users[i] = strings.Replace(users[i], "rw", "ro", 1)
			case 3:
				users[i] = strings.Replace(users[i], "\n\n", "\n    comment: x\n\n", 1)
			}
		}
		return strings.Join(users, "")
	}
	compared := 0
	for range 400 {
		users := make([]string, 20)
		for i := range users {
			users[i] = user()
		}
		base, ours, theirs := strings.Join(users, ""), change(users), change(users)
		write := func(name, text string) string { return testbed.WriteFile(t, filepath.Join(dir, name), text) }
		want, conflict := exec.Command(testbed.Program(t, "git"), "merge-file", "--stdout", write("ours", ours), write("base", base), write("theirs", theirs)).Output()
		if conflict != nil {
			continue
		}
		compared++
		if got, ok := mergeText(base, ours, theirs); !ok || got != string(want) {
			t.Errorf("merged %v, equal to git's %v; the edits were\n%+v\n%+v", ok, got == string(want), edits(base, ours), edits(base, theirs))
		}
	}
	if compared < 200 {
		t.Errorf("git merged only %d cases", compared)
	}
}

func TestTwoInsertionsAtOnePlaceHaveNoOrder(t *testing.T) {
	if got, ok := mergeText("a\n", "a\nb\n", "a\nc\n"); ok {
		t.Errorf("merged as %q", got)
	}
}
