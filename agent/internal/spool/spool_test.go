package spool_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/spool"
	"github.com/pgpillar/pgpillar/pkg/audit"
)

func TestEventsStayUntilTheyAreTaken(t *testing.T) {
	dir := t.TempDir()
	s, err := spool.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, subject := range []string{"first", "second"} {
		if err := s.Add(audit.New("test", audit.ReleaseRefused, subject, audit.Data{})); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "0-damaged.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}

	away := errors.New("away")
	if err := s.Drain(t.Context(), func(context.Context, []audit.Event) error { return away }); !errors.Is(err, away) {
		t.Errorf("a failed send gave %v", err)
	}
	var got []string
	take := func(_ context.Context, events []audit.Event) error {
		got = append(got, events[0].Subject)
		return nil
	}
	for range 2 {
		if err := s.Drain(t.Context(), take); err == nil || !strings.Contains(err.Error(), "0-damaged.json") {
			t.Errorf("the damaged file gave %v", err)
		}
	}
	if !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("sent %v", got)
	}
}
