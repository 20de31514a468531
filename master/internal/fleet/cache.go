package fleet

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/pillar"
)

const keptVersions = 8

// Cache keeps the versions of fleet.yaml that it parsed last. Each cluster looks into earlier commits
// by itself, and to read or parse the whole fleet for each would grow with the square of its size.
type Cache struct {
	mu     sync.Mutex
	recent []version
}

// version is what came of parsing one content.
type version struct {
	id    string
	fleet *Fleet
	err   error
}

// identified is the fs.FileInfo of a file in git, whose content is known without reading it.
type identified interface{ ContentID() string }

func (c *Cache) load(files fs.FS) (*Fleet, error) {
	file, err := files.Open(FileName)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	// One byte more than the limit is enough for the parser to refuse it.
	read := sync.OnceValues(func() ([]byte, error) { return io.ReadAll(io.LimitReader(file, pillar.MaxFleetBytes+1)) })
	id, err := contentID(file, read)
	if err != nil {
		return nil, unreadable(err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(v version) bool { return v.id == id }); i >= 0 {
		return c.recent[i].fleet, c.recent[i].err
	}
	data, err := read()
	if err != nil {
		return nil, unreadable(err)
	}
	f, err := Parse(FileName, data)
	c.recent = append([]version{{id, f, err}}, c.recent[:min(len(c.recent), keptVersions-1)]...)
	return f, err
}

func contentID(file fs.File, read func() ([]byte, error)) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if known, ok := info.(identified); ok {
		return known.ContentID(), nil
	}
	data, err := read()
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}

func unreadable(err error) error {
	return pillar.Position{File: FileName}.Errorf("cannot read the file: %v", err)
}
