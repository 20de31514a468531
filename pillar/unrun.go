package pillar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// jinjaStatement counts in a YAML comment too. People put an "if" there to keep
	// the file valid YAML, and without Jinja its lines would reach every cluster.
	jinjaStatement = regexp.MustCompile(`\{%[-+]?\s*(?:$|(?:end)?(?:if|elif|else|for|set|with|do|print|filter|raw|macro|call|include|from|import|load)(?:\b|_))`)
	// jinjaValue leaves out other languages' braces, such as {{ .Name }}.
	jinjaValue = regexp.MustCompile(`\{\{[-+]?\s*(?:$|[\w'"(\[].*\}\})|\{#.*#\}`)
	// yamlComment finds the start of a comment, past any quoted text.
	yamlComment = regexp.MustCompile(`^(?:(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^"'])*?\s)??#`)
)

// noteUnrunJinja warns of Jinja that the pipeline does not run or, if the file did not parse, adds it to that error as the likely cause.
func (r *rendering) noteUnrunJinja(f *file, p pipeline, parseErr error) error {
	if p.jinja || !f.tagged {
		return parseErr
	}
	unrun, _ := r.tree.unrun.get(f, func() (*Error, error) { return p.unrunJinja(f), nil })
	if unrun == nil {
		return parseErr
	}
	if fault, ok := errors.AsType[*Error](parseErr); ok && !strings.Contains(fault.Message, "jinja") {
		return fault.Position.Errorf("%s. Line %d: %s", fault.Message, unrun.Position.Line, unrun.Message)
	}
	r.warnings = append(r.warnings, unrun)
	return parseErr
}

// unrunJinja finds the first line that looks like Jinja in a file whose pipeline runs
// none, or returns nil. The message does not quote the line, which may hold a password.
func (p pipeline) unrunJinja(f *file) *Error {
	number := 0
	for line := range strings.SplitSeq(f.text, "\n") {
		if number++; !strings.Contains(line, "{") {
			continue
		}
		data := line
		if comment := yamlComment.FindStringIndex(line); comment != nil {
			data = line[:comment[1]-1]
		}
		if jinjaStatement.MatchString(line) || jinjaValue.MatchString(data) {
			meant := p
			meant.jinja = true
			return &Error{Position{f.path, number}, fmt.Sprintf("this looks like Jinja, but %s runs none and takes it as text; make %s the first line", p, meant)}
		}
	}
	return nil
}
