package cases_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var completeState = regexp.MustCompile("(?s)```yaml\n(pgpillar:\n.*?)```")

// A YAML block that starts with pgpillar: is a complete state.
func TestExamplesInTheDocsConverge(t *testing.T) {
	for _, page := range []string{"README.md", "docs/states.md"} {
		text, err := os.ReadFile("../../" + page)
		if err != nil {
			t.Fatal(err)
		}
		examples := completeState.FindAllSubmatchIndex(text, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, at := range examples {
			t.Run(fmt.Sprintf("%s:%d", page, 1+strings.Count(string(text[:at[0]]), "\n")), func(t *testing.T) {
				t.Parallel()
				s := startServer(t)
				s.setPillar("", string(text[at[2]:at[3]]))
				s.want(0, "apply")
				s.want(0, "plan", "--detailed-exitcode")
			})
		}
	}
}
