// Package spool keeps audit events in files until the master has them. It is
// for the few events that have no place in the ledger, as on a replica.
package spool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

const (
	suffix = ".json"
	// sentFile is the last event that was sent, from which the chain goes on.
	sentFile = "sent"
)

// Spool is a folder with a file for each event, named so as to sort in order.
type Spool struct {
	dir string
	// chain is new with each process, since the folder may have been put back from a copy.
	chain string

	mu   sync.Mutex
	last audit.Link
}

// Open creates the folder if need be.
func Open(dir string) (*Spool, error) {
	s := &Spool{dir: dir, chain: audit.NewChain("node")}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	waiting, err := s.waiting()
	for _, path := range append(waiting, filepath.Join(dir, sentFile)) {
		if event, _ := read(path); event.Number > s.last.Number { // Drain reports a damaged one.
			s.last = event.Link
		}
	}
	return s, err
}

func (s *Spool) waiting() (paths []string, err error) {
	files, err := os.ReadDir(s.dir)
	for _, file := range slices.DeleteFunc(files, func(file fs.DirEntry) bool { return !strings.HasSuffix(file.Name(), suffix) }) {
		paths = append(paths, filepath.Join(s.dir, file.Name()))
	}
	return paths, err
}

// Len counts the events that wait.
func (s *Spool) Len() int {
	waiting, _ := s.waiting() // Drain reports a folder that cannot be read.
	return len(waiting)
}

// Add returns once the event is on disk.
func (s *Spool) Add(event audit.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := []audit.Event{event}
	last, linkErr := audit.Extend(s.last, s.chain, events)
	data, err := json.Marshal(events[0])
	if err = errors.Join(linkErr, err); err == nil {
		err = renameio.WriteFile(filepath.Join(s.dir, fmt.Sprintf("%020d-%s%s", last.Number, event.ID, suffix)), data, 0o600)
	}
	if err == nil {
		s.last = last
	}
	return err
}

// Drain sends the events, oldest first, and removes each once send has taken it.
// A file that cannot be read stays, and is reported after the others have gone.
func (s *Spool) Drain(ctx context.Context, send func(context.Context, []audit.Event) error) (damaged error) {
	waiting, err := s.waiting()
	if err != nil {
		return err
	}
	for _, path := range waiting {
		event, err := read(path)
		if err != nil {
			damaged = fmt.Errorf("%s: %w", path, err)
			continue
		}
		if err := send(ctx, []audit.Event{event}); err != nil {
			return err
		}
		if event.Number > 0 {
			err = os.Rename(path, filepath.Join(s.dir, sentFile))
		} else {
			err = os.Remove(path)
		}
		if err != nil {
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
