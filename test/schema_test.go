package test

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/test/internal/schema"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// The forwarder's file has the stored bytes, which no decoding has tidied.
func TestStoredEventsKeepToTheSchema(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["a.sls"] = users(`"a|b=c\\d]\"e\nf"`)
	f := startFleet(t, files)
	f.addNode("a")
	f.awaitEvent(audit.ReleaseApplied, "")
	f.repo.Commit(map[string]string{"a.sls": "pgpillar: {no_such_key: 1}\n"})
	f.awaitEvent(audit.ReleaseRefused, "")

	file := testbed.WriteFile(t, f.path("trail"), "")
	f.siem().once(0, "--file", file)
	stored := readFile(t, file)
	schema.Check(t, stored)
	wantIn(t, stored, string(audit.KeyIssued), string(audit.RulesAccepted), string(audit.ReleaseIssued), string(audit.ReleaseRefused),
		string(audit.StatementExecuted), string(audit.ReleaseApplied), `"sql":"CREATE ROLE `)
}

func TestNoBinaryLinksTheValidator(t *testing.T) {
	t.Parallel()
	if strings.Contains(strings.Join(dependencies(t, "cmd/..."), " "), "santhosh-tekuri/jsonschema") {
		t.Error("a binary links the JSON Schema validator, which is for tests")
	}
}
