// Package spool keeps audit events in files until the master has them. It is
// for the few events that have no place in the ledger, as on a replica.
package spool

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

const suffix = ".json"

// Spool is a folder with a file for each event, named so as to sort by time.
type Spool struct{ dir string }

// Open creates the folder if need be.
func Open(dir string) (*Spool, error) { return &Spool{dir}, os.MkdirAll(dir, 0o700) }

// Add returns once the event is on disk.
func (s *Spool) Add(event audit.Event) error {
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%020d-%s%s", event.Time.UnixNano(), event.ID, suffix)
	return renameio.WriteFile(filepath.Join(s.dir, name), data, 0o600)
}

// Drain sends the events, oldest first, and removes each once send has taken it.
// A file that cannot be read stays, and is reported after the others have gone.
func (s *Spool) Drain(ctx context.Context, send func(context.Context, []audit.Event) error) (damaged error) {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), suffix) {
			continue
		}
		path := filepath.Join(s.dir, file.Name())
		event, err := read(path)
		if err != nil {
			damaged = fmt.Errorf("%s: %w", path, err)
			continue
		}
		if err := send(ctx, []audit.Event{event}); err != nil {
			return err
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return damaged
}

func read(path string) (event audit.Event, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	return event, err
}
