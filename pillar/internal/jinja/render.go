package jinja

import (
	"context"
	"strings"
)

func render(_ context.Context, _ *Environment, source Source, _ map[string]Value) (*Output, error) {
	out := &Output{Text: source.Text}
	for i, line := range strings.Split(source.Text, "\n") {
		if strings.Contains(line, "{{") || strings.Contains(line, "{%") || strings.Contains(line, "{#") {
			return nil, &Error{source.File, i + 1, "Jinja tags are not supported"}
		}
		out.lines = append(out.lines, Position{source.File, i + 1})
	}
	return out, nil
}
