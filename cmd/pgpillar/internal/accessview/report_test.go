package accessview

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func render(t *testing.T, report Report, parts ...protocol.ReviewPart) string {
	t.Helper()
	defer report.Close()
	for _, part := range parts {
		if err := report.Add(part); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	if err := report.Finish(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAReportIsTheSameHoweverItIsCutIntoParts(t *testing.T) {
	dir, whole := t.TempDir(), reviewOf("a<b")
	cut := []protocol.ReviewPart{{Head: whole.Head}, {Rows: whole.Rows[:3]}, {}, {Rows: whole.Rows[3:]}, whole}
	for format, start := range map[string]func() Report{
		"csv": func() Report { return NewCSV(dir) }, "html": func() Report { return NewHTML(dir, "*") }, "json": func() Report { return NewJSON(dir, 1) },
	} {
		if got, want := render(t, start(), cut...), render(t, start(), whole, whole); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", format, got, want)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the temporary files %v are left: %v", left, err)
	}
}

func TestJSONHasOneLineForEachCluster(t *testing.T) {
	full := reviewOf("a")
	parts, want := []protocol.ReviewPart{full, {Head: full.Head, Rows: []protocol.ReviewRow{}}, full}, ""
	for _, part := range parts {
		line, err := json.Marshal(protocol.AccessReview{ReviewHead: *part.Head, Rows: part.Rows})
		if err != nil {
			t.Fatal(err)
		}
		want += `{"format_version":7,` + string(line[1:]) + "\n"
	}
	if got := render(t, NewJSON(t.TempDir(), 7), parts...); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
