// Package schema holds audit events to docs/event.schema.json.
package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Check fails the test for each of the JSON lines that is not an event, or has a
// field or a value that the schema does not name. It may be called in a cleanup.
func Check(t testing.TB, lines string) {
	t.Helper()
	strict := compile(t, true)
	for line := range strings.Lines(lines) {
		if err := validate(strict, line); err != nil {
			t.Errorf("an event departs from docs/event.schema.json: %v\n%s", err, line)
		}
	}
}

func validate(schema *jsonschema.Schema, line string) error {
	event, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
	if err != nil {
		return err
	}
	return schema.Validate(event)
}

func compile(t testing.TB, strict bool) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(read(t)))
	if err != nil {
		t.Fatal(err)
	}
	if strict {
		tighten(document.(map[string]any))
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.AssertContent()
	if err := compiler.AddResource("event.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("event.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// read looks upwards, as each test runs in its own package's folder.
func read(t testing.TB) []byte {
	t.Helper()
	for dir := ".."; ; dir = filepath.Join(dir, "..") {
		text, err := os.ReadFile(filepath.Join(dir, "docs", "event.schema.json"))
		if err == nil {
			return text
		}
		if _, top := os.Stat(filepath.Join(dir, "go.mod")); top == nil || len(dir) > 32 {
			t.Fatal(err)
		}
	}
}

// tighten takes away the room for later versions: other fields, and the last of a list of choices.
func tighten(schema map[string]any) {
	if choices, ok := schema["anyOf"].([]any); ok {
		schema["anyOf"] = choices[:len(choices)-1]
	}
	if properties, ok := schema["properties"].(map[string]any); ok {
		schema["additionalProperties"] = false
		for _, property := range properties {
			tighten(property.(map[string]any))
		}
	}
}
