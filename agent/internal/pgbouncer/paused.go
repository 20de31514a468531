package pgbouncer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
)

// pausedFile lists the databases that a KILL may have left paused. It is written before the KILL, and exists only until the RESUME.
type pausedFile struct {
	path    string
	mu      sync.Mutex
	entries []pausedDatabase
}

type pausedDatabase struct {
	Console string `json:"console"`
	// Argument is the quoted name. It is bytes, because JSON would change a name that is not UTF-8.
	Argument []byte `json:"argument"`
}

func openPausedFile(path string) (*pausedFile, error) {
	f := &pausedFile{path: path}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &f.entries); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); delete it, and RESUME any database that SHOW DATABASES on PgBouncer shows as paused", path, err)
	}
	return f, nil
}

func (f *pausedFile) empty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.entries) == 0
}

func (f *pausedFile) on(console string) (arguments []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, entry := range f.entries {
		if entry.Console == console && len(entry.Argument) > 0 {
			arguments = append(arguments, string(entry.Argument))
		}
	}
	return arguments
}

func (f *pausedFile) add(console, argument string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.entries = append(f.entries, pausedDatabase{console, []byte(argument)})
	return f.save()
}

func (f *pausedFile) remove(console, argument string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.entries = slices.DeleteFunc(f.entries, func(e pausedDatabase) bool { return e.Console == console && string(e.Argument) == argument })
	return f.save()
}

func (f *pausedFile) save() error {
	if len(f.entries) == 0 {
		return os.RemoveAll(f.path)
	}
	text, err := json.Marshal(f.entries)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path, text, 0o600)
}
