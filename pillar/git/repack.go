package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"
)

const deltaWindow = 10

// delta is an object that is stored as changes to another.
type delta struct {
	offset  int64
	changes []byte
}

// deltaBase names that other object, either by its hash or by its place in the pack.
type deltaBase struct {
	hash   plumbing.Hash
	offset int64
}

// unpacker holds the objects of one pack in memory.
type unpacker struct {
	objects *memory.Storage
	waiting map[deltaBase][]delta
	// ready are the whole objects whose deltas have yet to be applied.
	ready []deltaBase
	size  int
}

// repack rewrites a pack so that each delta follows its base. Git takes them in any order, and
// Azure DevOps names bases by hash and so is free to send any. go-git cannot index every such pack.
func repack(pack io.Reader) (io.Reader, error) {
	u := &unpacker{objects: memory.NewStorage(), waiting: map[deltaBase][]delta{}}
	if err := u.read(packfile.NewScanner(pack)); err != nil {
		return nil, err
	}
	for ; len(u.ready) > 0; u.ready = u.ready[1:] {
		if err := u.applyDeltas(u.ready[0]); err != nil {
			return nil, err
		}
	}
	if len(u.waiting) > 0 {
		return nil, errors.New("the server sent changes to an object that it did not send")
	}
	var ordered bytes.Buffer
	_, err := packfile.NewEncoder(&ordered, u.objects, false).Encode(slices.Collect(maps.Keys(u.objects.Objects)), deltaWindow)
	return &ordered, err
}

func (u *unpacker) read(pack *packfile.Scanner) error {
	_, count, err := pack.Header()
	if err != nil {
		return err
	}
	for range count {
		header, err := pack.NextObjectHeader()
		if err != nil {
			return err
		}
		if err := u.reserve(header.Length); err != nil {
			return err
		}
		var content bytes.Buffer
		if _, _, err := pack.NextObject(&content); err != nil {
			return err
		}
		if header.Type.IsDelta() {
			base := deltaBase{header.Reference, header.OffsetReference}
			u.waiting[base] = append(u.waiting[base], delta{header.Offset, content.Bytes()})
		} else if err := u.add(header.Type, header.Offset, content.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) reserve(size int64) error {
	if size > int64(maxPackSize-u.size) {
		return errTooLarge
	}
	u.size += int(size)
	return nil
}

func (u *unpacker) add(kind plumbing.ObjectType, offset int64, content []byte) error {
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	_, _ = object.Write(content) // It only appends.
	hash, err := u.objects.SetEncodedObject(object)
	u.ready = append(u.ready, deltaBase{hash, offset})
	return err
}

func (u *unpacker) applyDeltas(to deltaBase) error {
	byHash, byOffset := deltaBase{hash: to.hash}, deltaBase{offset: to.offset}
	deltas := slices.Concat(u.waiting[byHash], u.waiting[byOffset])
	delete(u.waiting, byHash)
	delete(u.waiting, byOffset)
	base := u.objects.Objects[to.hash]
	original, err := readObject(base)
	if err != nil {
		return err
	}
	for _, d := range deltas {
		content, err := packfile.PatchDelta(original, d.changes)
		if err != nil {
			return fmt.Errorf("applying changes to %s: %w", to.hash, err)
		}
		if err := errors.Join(u.reserve(int64(len(content))), u.add(base.Type(), d.offset, content)); err != nil {
			return err
		}
	}
	return nil
}
