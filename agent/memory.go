package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

const memoryFormat = 1

// nodeRecord is what this node has observed. It is kept outside PostgreSQL, so that it survives a restore.
type nodeRecord struct {
	Format int `json:"format"`
	// Epoch is the highest of any master.
	Epoch int64 `json:"epoch"`
	// System and Generation are the server's and its ledger's.
	System     string            `json:"system"`
	Generation bundle.Generation `json:"generation"`
	// Notice is shown for as long as the release NoticeFor is held.
	Notice    string            `json:"notice,omitempty"`
	NoticeFor bundle.Generation `json:"notice_for,omitzero"`
	// Armed is apply.SessionStatus.Armed.
	Armed []states.Expiry `json:"armed,omitempty"`
}

type memory struct {
	path string
	mu   sync.Mutex
	seen nodeRecord
	// unsaved is true while the file lags, as on a full disk.
	unsaved bool
}

func openMemory(path string) (*memory, error) {
	m := &memory{path: path, seen: nodeRecord{Format: memoryFormat}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &m.seen); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); delete it, and the agent creates a new one", path, err)
	}
	if m.seen.Format > memoryFormat {
		return nil, fmt.Errorf("%s has format %d, and this version reads up to %d; upgrade the agent", path, m.seen.Format, memoryFormat)
	}
	return m, nil
}

func (m *memory) get() nodeRecord {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen
}

// update writes the file only if it is out of date. It fails only for a change of its own.
func (m *memory) update(change func(*nodeRecord)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.seen
	change(&m.seen)
	changed := !reflect.DeepEqual(before, m.seen)
	if !changed && !m.unsaved {
		return nil
	}
	text, err := json.Marshal(m.seen)
	if err == nil {
		err = renameio.WriteFile(m.path, text, 0o600)
	}
	m.unsaved = err != nil
	if !changed {
		return nil
	}
	return err
}
