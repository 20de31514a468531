// Package reserve is a list of records in a file that gets its space in advance
// and is then overwritten in place. So it can be written while the disk is full,
// and no other process can take its space.
package reserve

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// The file begins with magic, a version and a random salt. Each record has its
// length and a checksum, which goes on from the one before and at first from the
// salt. So the list ends where a write was cut off, or where an older list shows.
const (
	magic      = "pgpresv"
	version    = 1
	headerSize = len(magic) + 1 + 4
	frameSize  = 4 + 4
)

// ErrUsedUp means that the records do not fit into what is left of the file.
var ErrUsedUp = errors.New("the reserve is used up")

// File is an open reserve. It is safe for concurrent use.
type File struct {
	path string
	size int64

	mu        sync.Mutex
	tail      tail
	allocated bool
}

// tail is where the next record goes. It is zero in a file that has no header yet.
type tail struct {
	offset int64
	sum    uint32
}

// Open returns the reserve at path, which holds up to size bytes, and its records. It writes nothing.
func Open(path string, size int64) (*File, [][]byte, error) {
	f := &File{path: path, size: size}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	records, end, err := decode(bufio.NewReader(file))
	if err != nil {
		return nil, nil, fmt.Errorf("reading %s: %w", path, err)
	}
	f.tail = end
	return f, records, nil
}

func decode(from io.Reader) (records [][]byte, end tail, err error) {
	header, whole, err := take(from, int64(headerSize))
	if !whole || !bytes.HasPrefix(header, []byte(magic)) {
		return nil, end, err
	}
	if found := header[len(magic)]; found > version {
		return nil, end, fmt.Errorf("it has format %d, and this version reads up to %d; upgrade pgpillar", found, version)
	}
	end = tail{int64(headerSize), crc32.ChecksumIEEE(header)}
	for {
		frame, whole, err := take(from, frameSize)
		if !whole {
			return records, end, err
		}
		record, whole, err := take(from, int64(binary.BigEndian.Uint32(frame)))
		next := end.after(record)
		if !whole || len(record) == 0 || next.sum != binary.BigEndian.Uint32(frame[4:]) {
			return records, end, err
		}
		records, end = append(records, record), next
	}
}

// take allocates only what is there, whatever a damaged length says.
func take(from io.Reader, length int64) (data []byte, whole bool, err error) {
	data, err = io.ReadAll(io.LimitReader(from, length))
	return data, err == nil && int64(len(data)) == length, err
}

func (t tail) after(record []byte) tail {
	return tail{t.offset + frameSize + int64(len(record)), crc32.Update(t.sum, crc32.IEEETable, record)}
}

// Allocate takes the file's space from the disk, unless it has done so. Until then, the file grows like any other.
func (f *File) Allocate() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.allocated {
		return nil
	}
	err := f.change(func(file *os.File) error { return allocate(file, f.size) })
	f.allocated = err == nil
	return err
}

// Left is how many bytes of the file no record uses.
func (f *File) Left() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size - f.tail.offset
}

// Append returns once the records, of which none may be empty, are on disk.
func (f *File) Append(records ...[]byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.write(f.tail, records)
}

// Replace drops all records for these. Up to 400 bytes of them lie in one sector, so that a crash leaves the old list or the new.
func (f *File) Replace(records ...[]byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.write(tail{}, records)
}

func (f *File) write(start tail, records [][]byte) error {
	var data []byte
	end := start
	if start == (tail{}) {
		data = append([]byte(magic), version, 0, 0, 0, 0)
		rand.Read(data[len(magic)+1:])
		end = tail{int64(headerSize), crc32.ChecksumIEEE(data)}
	}
	for _, record := range records {
		end = end.after(record)
		data = binary.BigEndian.AppendUint32(data, uint32(len(record)))
		data = append(binary.BigEndian.AppendUint32(data, end.sum), record...)
	}
	if end.offset > f.size {
		return fmt.Errorf("%s: %w", f.path, ErrUsedUp)
	}
	err := f.change(func(file *os.File) error {
		_, err := file.WriteAt(data, start.offset)
		return err
	})
	if err == nil {
		f.tail = end
	}
	return err
}

// change creates the file if need be, and syncs what edit has done to it.
func (f *File) change(edit func(*os.File) error) error {
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := edit(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || f.tail != (tail{}) {
		return err
	}
	// The file may be new.
	folder, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// padWithZeros is how space is taken where the file system has no call for it.
func padWithZeros(file *os.File, size int64) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil && end < size {
		_, err = file.Write(make([]byte, size-end))
	}
	return err
}
