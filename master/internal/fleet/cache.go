package fleet

import (
	"bytes"
	"slices"
	"sync"
)

const keptVersions = 8

// Cache keeps the versions of fleet.yaml that it parsed last. Each cluster looks into earlier
// commits by itself, and to parse the whole fleet for each would grow with the square of its size.
type Cache struct {
	mu     sync.Mutex
	recent []*Fleet
}

func (c *Cache) parse(data []byte) (*Fleet, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(f *Fleet) bool { return bytes.Equal(f.Source, data) }); i >= 0 {
		return c.recent[i], nil
	}
	f, err := Parse(FileName, data)
	if err == nil {
		c.recent = append([]*Fleet{f}, c.recent[:min(len(c.recent), keptVersions-1)]...)
	}
	return f, err
}
