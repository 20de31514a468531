package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// TestResult is how one Rego test ended.
type TestResult struct {
	Name string `json:"name"`
	protocol.Place
	// Outcome is passed, failed or skipped.
	Outcome string `json:"outcome"`
	Message string `json:"message,omitempty"`
	// Output is what the test printed.
	Output string `json:"output,omitempty"`
}

// Test runs the repository's test_ rules, with the data and the builtins that its policies have.
func (s *Set) Test(ctx context.Context) ([]TestResult, error) {
	files := builtinFiles()
	maps.Copy(files, s.files)
	modules, err := parse(files, true)
	if err != nil {
		return nil, err
	}
	e, err := s.newEngine()
	if err != nil {
		return nil, err
	}
	ended, err := tester.NewRunner().SetCompiler(e.compiler.WithEnablePrintStatements(true)).SetStore(e.store).SetModules(modules).
		SetTimeout(s.timeout).RaiseBuiltinErrors(true).CapturePrintOutput(true).RunTests(ctx, nil)
	if err != nil {
		return nil, err
	}
	var results []TestResult
	for r := range ended {
		result := TestResult{Name: r.Package + "." + r.Name, Place: protocol.Place{File: r.Location.File, Line: r.Location.Row}, Outcome: "failed", Output: string(r.Output)}
		switch {
		case r.Error != nil:
			result.Message = r.Error.Error()
		case r.Skip:
			result.Outcome = "skipped"
		case r.Pass():
			result.Outcome = "passed"
		case r.FailedAt != nil && r.FailedAt.Location != nil:
			result.Message = fmt.Sprintf("line %d is not true: %s", r.FailedAt.Location.Row, r.FailedAt.Location.Text)
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b TestResult) int { return a.Compare(b.Place) })
	return results, ctx.Err()
}
