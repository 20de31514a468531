package git

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// Each fetch adds a pack and each read searches them all, so the small ones are merged once there are enough.
const (
	maxSmallPacks = 64
	smallPackSize = 256 << 10
)

func (s *store) packPath(pack plumbing.Hash, extension string) string {
	return filepath.Join(s.dir, "objects", "pack", "pack-"+pack.String()+extension)
}

// dropIfDamaged empties the cache if a power failure cut a pack short: go-git does not sync what it writes.
// The intact packs go too, since they refer to objects in that one.
func (s *store) dropIfDamaged() error {
	packs, err := s.objects.ObjectPacks()
	if err != nil || !slices.ContainsFunc(packs, s.isDamaged) {
		return err
	}
	return os.RemoveAll(filepath.Join(s.dir, "objects", "pack"))
}

func (s *store) isDamaged(pack plumbing.Hash) bool {
	if _, err := s.packContents(pack); err != nil {
		return true
	}
	file, err := os.Open(s.packPath(pack, ".pack"))
	if err != nil {
		return true
	}
	defer file.Close()
	// A pack ends with the checksum that it is named after.
	var end plumbing.Hash
	if _, err = file.Seek(-int64(len(end)), io.SeekEnd); err == nil {
		_, err = io.ReadFull(file, end[:])
	}
	return err != nil || end != pack
}

func (s *store) packContents(pack plumbing.Hash) ([]plumbing.Hash, error) {
	file, err := os.Open(s.packPath(pack, ".idx"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(file).Decode(index); err != nil {
		return nil, err
	}
	var hashes []plumbing.Hash
	for _, names := range index.Names {
		for name := range slices.Chunk(names, len(plumbing.ZeroHash)) {
			hashes = append(hashes, plumbing.Hash(name))
		}
	}
	return hashes, nil
}

// storePack needs the lock. When the disk runs out, go-git leaves the pack's temporary
// file and a part of its index behind, and from then on believes that it has the pack.
func (s *store) storePack(pack io.Reader) error {
	err := packfile.UpdateObjectStorage(s.objects, pack)
	if err == nil {
		return nil
	}
	defer s.reload()
	dir := filepath.Join(s.dir, "objects", "pack")
	files, _ := os.ReadDir(dir) // err says enough.
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if _, missing := os.Stat(strings.TrimSuffix(path, filepath.Ext(file.Name())) + ".pack"); os.IsNotExist(missing) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// mergeSmallPacks needs the lock.
func (s *store) mergeSmallPacks() error {
	packs, err := s.objects.ObjectPacks()
	packs = slices.DeleteFunc(packs, func(pack plumbing.Hash) bool {
		info, err := os.Stat(s.packPath(pack, ".pack"))
		return err != nil || info.Size() > smallPackSize
	})
	if err != nil || len(packs) < maxSmallPacks {
		return err
	}
	var hashes []plumbing.Hash
	for _, pack := range packs {
		contents, err := s.packContents(pack)
		if err != nil {
			return err
		}
		hashes = append(hashes, contents...)
	}
	plumbing.HashesSort(hashes)
	var content bytes.Buffer
	merged, err := packfile.NewEncoder(&content, s.objects, false).Encode(slices.Compact(hashes), 0)
	if err == nil {
		err = s.storePack(&content)
	}
	if err != nil {
		return err
	}
	defer s.reload()
	for _, pack := range packs {
		// After a crash at this point, the same merge gives the same pack.
		if pack != merged {
			err = errors.Join(err, s.objects.DeleteOldObjectPackAndIndex(pack, time.Time{}))
		}
	}
	return err
}
