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
	sentFile    = "sent"
	reserveFile = "reserve"
)

// Spool is a folder with a file for each event, named so as to sort in order.
// While no file can be written, later events go to the overflow.
type Spool struct {
	dir string
	// chain is new with each process, since the folder may have been put back from a copy.
	chain string

	mu       sync.Mutex
	last     audit.Link
	overflow *overflow
}

// Open creates the folder if need be. It works on a full disk.
func Open(dir string) (*Spool, error) {
	s := &Spool{dir: dir, chain: audit.NewChain("node")}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	waiting, err := s.waiting()
	if err != nil {
		return nil, err
	}
	var filed audit.Link
	for _, path := range append(waiting, filepath.Join(dir, sentFile)) {
		if event, _ := read(path); event.Number > filed.Number { // Drain reports a damaged one.
			filed = event.Link
		}
	}
	if s.overflow, err = openOverflow(filepath.Join(dir, reserveFile), filed); err != nil {
		return nil, err
	}
	s.last = s.overflow.last()
	_ = s.flush() // Nothing is only in memory yet.
	return s, nil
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
	files, overflow, _ := s.snapshot() // Drain reports a folder that cannot be read.
	return len(files) + len(overflow)
}

// snapshot gives what waits. Each file is older than all of the overflow.
func (s *Spool) snapshot() (files []string, overflow []audit.Event, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.flush() // Add has reported it.
	files, err = s.waiting()
	return files, slices.Clone(s.overflow.events), err
}

// Add returns once the event is on disk, in a file or in the reserve. If neither
// has room, it says so and keeps the event in memory, from where it is still sent.
func (s *Spool) Add(event audit.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := []audit.Event{event}
	last, err := audit.Extend(s.last, s.chain, events)
	if err != nil {
		return err
	}
	s.last, s.overflow.events = last, append(s.overflow.events, events[0])
	if err := s.flush(); err != nil {
		return fmt.Errorf("the event is only in memory until it is sent or the disk has room, and a restart would lose it: %w", err)
	}
	return nil
}

// flush gives the overflow's events their files, oldest first, and puts the rest into the reserve. It needs s.mu.
func (s *Spool) flush() error {
	_ = s.overflow.file.Allocate() // On a full disk, the next call tries again.
	for len(s.overflow.events) > 0 {
		event, reserved := s.overflow.events[0], s.overflow.saved > 0
		if fileErr := s.write(event); fileErr != nil {
			if err := s.overflow.save(); err != nil {
				return errors.Join(fileErr, err)
			}
			return nil
		}
		if s.overflow.drop(event); reserved {
			_ = s.overflow.noteGone(event.Link) // Open can tell from the file too.
		}
	}
	return nil
}

func (s *Spool) path(event audit.Event) string {
	return filepath.Join(s.dir, fmt.Sprintf("%020d-%s%s", event.Number, event.ID, suffix))
}

func (s *Spool) write(event audit.Event) error {
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.path(event), data, 0o600)
}

// Drain sends the events, oldest first, and removes each once send has taken it.
// A file that cannot be read stays, and is reported after the others have gone.
func (s *Spool) Drain(ctx context.Context, send func(context.Context, []audit.Event) error) (damaged error) {
	files, overflow, err := s.snapshot()
	if err != nil {
		return err
	}
	deliver := func(event audit.Event, path string) error {
		if err := send(ctx, []audit.Event{event}); err != nil {
			return err
		}
		return s.remove(event, path)
	}
	for _, path := range files {
		event, err := read(path)
		if err != nil {
			damaged = fmt.Errorf("%s: %w", path, err)
		} else if err := deliver(event, path); err != nil {
			return err
		}
	}
	for _, event := range overflow {
		// It may get its file meanwhile.
		if err := deliver(event, s.path(event)); err != nil {
			return err
		}
	}
	return damaged
}

// remove forgets an event that was sent, and keeps its place in the chain. It needs no free space.
func (s *Spool) remove(event audit.Event, path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.overflow.drop(event):
		// Without the note, a restart sends the event again, and the master passes over it.
		_ = s.overflow.noteGone(event.Link)
		return nil
	case event.Number == 0:
		return os.Remove(path)
	case os.Rename(path, filepath.Join(s.dir, sentFile)) == nil:
		return nil
	}
	// Some file systems need space for a rename.
	_ = s.overflow.noteGone(event.Link) // If that fails too, the chain goes on from memory.
	return os.Remove(path)
}

func read(path string) (event audit.Event, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	return event, err
}
