package git

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

const (
	// maxObjectSize bounds what one read holds in memory.
	maxObjectSize = 64 << 20
	// followed is the reference under which the cache remembers the latest commit.
	followed = plumbing.ReferenceName("refs/heads/followed")
)

// store is the cache on disk. Objects arrive in whole packs and never leave, so
// whatever an object refers to is there too, and old commits stay readable.
type store struct {
	dir string
	// mu guards objects, which is not safe even for concurrent reads.
	mu      sync.Mutex
	objects *filesystem.Storage
}

func newObjectCache() cache.Object { return cache.NewObjectLRU(32 * cache.MiByte) }

func openStore(dir string) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &store{dir: dir}
	s.reload()
	return s, s.dropIfDamaged()
}

// reload forgets what is known of the packs on disk.
func (s *store) reload() { s.objects = filesystem.NewStorage(osfs.New(s.dir), newObjectCache()) }

func (s *store) has(hash plumbing.Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects.HasEncodedObject(hash) == nil
}

// missing returns those of hashes that are not in the cache, each once.
func (s *store) missing(hashes []plumbing.Hash) []plumbing.Hash {
	hashes = slices.DeleteFunc(slices.Clone(hashes), s.has)
	plumbing.HashesSort(hashes)
	return slices.Compact(hashes)
}

// addPack stores the packfile that write produces. It goes through a file so that readers never wait for the network.
func (s *store) addPack(write func(io.Writer) error) (err error) {
	defer func() {
		// The name of a temporary file would make each poll's error a new one.
		if errors.Is(err, syscall.ENOSPC) {
			err = fmt.Errorf("the disk is full: writing to %s: %w", s.dir, syscall.ENOSPC)
		}
	}()
	spool, err := os.CreateTemp(s.dir, "incoming")
	if err != nil {
		return err
	}
	defer spool.Close()
	// Unlinked at once, so that a crash leaves nothing behind.
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	if err := write(spool); err != nil {
		return err
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Merged first, so that a failure here is not hidden by the next poll, which would find its commit in the cache.
	if err := s.mergeSmallPacks(); err != nil {
		return fmt.Errorf("tidying the cache in %s: %w", s.dir, err)
	}
	if err := s.storePack(spool); !errors.Is(err, packfile.ErrReferenceDeltaNotFound) {
		return err
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	ordered, err := repack(spool)
	if err != nil {
		return err
	}
	return s.storePack(ordered)
}

// head is the latest commit that was fetched, or zero.
func (s *store) head() plumbing.Hash {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ref, err := s.objects.Reference(followed); err == nil {
		return ref.Hash()
	}
	return plumbing.ZeroHash
}

func (s *store) setHead(hash plumbing.Hash) error {
	if s.head() == hash {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects.SetReference(plumbing.NewHashReference(followed, hash))
}

func (s *store) size(hash plumbing.Hash) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects.EncodedObjectSize(hash)
}

// object decodes an object. Only its fields may be used: its methods would read without the lock.
func (s *store) object(hash plumbing.Hash) (object.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return object.GetObject(s.objects, hash)
}

func (s *store) blob(hash plumbing.Hash) ([]byte, error) {
	size, err := s.size(hash)
	if err != nil {
		return nil, err
	}
	if size > maxObjectSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxObjectSize>>20)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	blob, err := s.objects.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, err
	}
	return readObject(blob)
}

func readObject(from plumbing.EncodedObject) ([]byte, error) {
	reader, err := from.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	content := make([]byte, from.Size())
	_, err = io.ReadFull(reader, content)
	return content, err
}

// commit returns the commit that hash is, or that it tags.
func (s *store) commit(hash plumbing.Hash) (*object.Commit, error) {
	found, err := s.object(hash)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", hash, err)
	}
	switch found := found.(type) {
	case *object.Commit:
		return found, nil
	case *object.Tag:
		return s.commit(found.Target)
	}
	return nil, fmt.Errorf("%s is a %s, not a commit", hash, found.Type())
}

// history yields commits and their ancestors, the nearest first.
func (s *store) history(heads ...plumbing.Hash) iter.Seq2[plumbing.Hash, error] {
	return func(yield func(plumbing.Hash, error) bool) {
		seen := map[plumbing.Hash]bool{}
		for queue := slices.Clone(heads); len(queue) > 0; queue = queue[1:] {
			if seen[queue[0]] {
				continue
			}
			seen[queue[0]] = true
			commit, err := s.commit(queue[0])
			if errors.Is(err, plumbing.ErrObjectNotFound) {
				continue // The history of a shallow clone ends here.
			}
			if !yield(queue[0], err) || err != nil {
				return
			}
			queue = append(queue, commit.ParentHashes...)
		}
	}
}

func (s *store) commitsWithPrefix(prefix string) ([]plumbing.Hash, error) {
	whole, err := hex.DecodeString(prefix[:len(prefix)&^1])
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	hashes, err := s.objects.HashesWithPrefix(whole)
	plumbing.HashesSort(hashes)
	return slices.DeleteFunc(slices.Compact(hashes), func(hash plumbing.Hash) bool {
		_, err := s.objects.EncodedObject(plumbing.CommitObject, hash)
		return err != nil || !strings.HasPrefix(hash.String(), prefix)
	}), err
}
