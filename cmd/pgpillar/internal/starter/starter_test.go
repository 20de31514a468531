package starter_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/starter"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestWritesBesideOtherWorkflowsAndOverNothing(t *testing.T) {
	for existing, refused := range map[string]bool{
		".github/workflows/other.yml": false, "policy/other.rego": false,
		".github/workflows/pgpillar.yml": true, "CODEOWNERS": true, "policy": true,
	} {
		dir := t.TempDir()
		mine := testbed.WriteFile(t, filepath.Join(dir, existing), "mine")
		err := starter.Write(dir)
		_, missing := os.Stat(filepath.Join(dir, ".gitlab-ci.yml"))
		if (err != nil) != refused || (missing != nil) != refused {
			t.Errorf("with %s: Write = %v, and looking for a written file gives %v", existing, err, missing)
		}
		if text, _ := os.ReadFile(mine); string(text) != "mine" {
			t.Errorf("%s now holds %q", existing, text)
		}
	}
}

// planScripts returns the shell script of each pipeline that posts the plan.
func planScripts(t *testing.T) map[string]string {
	dir := t.TempDir()
	if err := starter.Write(dir); err != nil {
		t.Fatal(err)
	}
	var github struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	var gitlab struct{ Plan struct{ Script []string } }
	for file, into := range map[string]any{".github/workflows/pgpillar.yml": &github, ".gitlab-ci.yml": &gitlab} {
		text, err := os.ReadFile(filepath.Join(dir, file))
		if err = cmp.Or(err, yaml.Unmarshal(text, into)); err != nil {
			t.Fatal(err)
		}
	}
	steps := github.Jobs["pgpillar"].Steps
	return map[string]string{"github": steps[len(steps)-1].Run, "gitlab": gitlab.Plan.Script[0]}
}

func TestPipelinesPostThePlanEvenWhenItIsBlocked(t *testing.T) {
	viewer, programs := t.TempDir(), t.TempDir()
	testbed.WriteFile(t, filepath.Join(viewer, "operator.yaml"), "the plan\n")
	archive, err := exec.Command(testbed.Program(t, "tar"), "-czf", "-", "-C", viewer, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	// The stand-in for pgpillar prints its configuration, and those for the forges' clients keep the body.
	for name, script := range map[string]string{
		"pgpillar": `cat "$4"; exit "$PLAN_STATUS"`,
		"gh":       `cat "$7" >"$POSTED"`,
		"curl":     `cat "${9#body=<}" >"$POSTED"`,
	} {
		if err := os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for forge, script := range planScripts(t) {
		for status, want := range map[int]int{0: 0, 3: 0, 1: 1} {
			posted := filepath.Join(t.TempDir(), "posted")
			job := exec.Command(testbed.Program(t, "bash"), "-e", "-c", script)
			job.Env = []string{
				"PATH=" + programs + ":" + os.Getenv("PATH"), "POSTED=" + posted, fmt.Sprint("PLAN_STATUS=", status),
				"PGPILLAR_VIEWER=" + base64.StdEncoding.EncodeToString(archive),
			}
			log, _ := job.CombinedOutput()
			comment, _ := os.ReadFile(posted)
			if job.ProcessState.ExitCode() != want || !bytes.Equal(comment, []byte("the plan\n")) {
				t.Errorf("%s, plan exits %d: the job exits %d and posts %q\n%s", forge, status, job.ProcessState.ExitCode(), comment, log)
			}
		}
		if strings.Contains(script, "${{") {
			t.Errorf("%s pastes an expression into the shell", forge)
		}
	}
}
