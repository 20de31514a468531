package cases_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

// The pillar's cases that name a command run here, and the others beside the renderer.
func TestPillarCasesThatRunACommand(t *testing.T) {
	ran := 0
	for name, c := range readCases(t, "../../pillar/testdata/cases") {
		for _, command := range c.expects("run") {
			ran++
			t.Run(name, func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "pillar")
				cli.WriteTree(t, dir, c)
				c.checkOutput(t, cli.Want(t, c.number("exit"), append(strings.Fields(command), "--pillar", dir)...).String())
			})
		}
	}
	if ran == 0 {
		t.Error("no case names a command")
	}
}

func (c testCase) checkOutput(t *testing.T, output string) {
	t.Helper()
	for _, pattern := range c.expects("says") {
		if !regexp.MustCompile("(?i)" + pattern).MatchString(output) {
			t.Errorf("the command does not say /%s/:\n%s", pattern, output)
		}
	}
	c.forbid(t, "unlogged", "the output", output)
}
