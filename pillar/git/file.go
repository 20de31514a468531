package git

import (
	"bytes"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// info is an fs.DirEntry and, once its size is filled in, an fs.FileInfo.
type info struct {
	files *files
	entry object.TreeEntry
	size  int64
}

func (i info) Name() string               { return i.entry.Name }
func (i info) Size() int64                { return i.size }
func (i info) ModTime() time.Time         { return i.files.time }
func (i info) IsDir() bool                { return i.entry.Mode == filemode.Dir }
func (i info) Sys() any                   { return nil }
func (i info) Type() fs.FileMode          { return i.Mode().Type() }
func (i info) Info() (fs.FileInfo, error) { return i.files.info(i.entry) }

// ContentID is equal for files with the same content, in any commit.
func (i info) ContentID() string { return i.entry.Hash.String() }

func (i info) Mode() fs.FileMode {
	switch i.entry.Mode {
	case filemode.Dir:
		return fs.ModeDir | 0o555
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Submodule:
		// Not a folder, so that a walk of the tree gets past a submodule that the pillar does not use.
		return fs.ModeIrregular
	case filemode.Executable:
		return 0o555
	}
	return 0o444
}

// file is an open file. It is loaded at the first Read, so that a caller can refuse it by its size.
type file struct {
	stat info
	load func() (*bytes.Reader, error)
}

func newFile(stat info, name string) file {
	return file{stat, sync.OnceValues(func() (*bytes.Reader, error) {
		content, err := stat.files.cache.blob(stat.entry.Hash)
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: name, Err: err}
		}
		return bytes.NewReader(content), nil
	})}
}

func (f file) Stat() (fs.FileInfo, error) { return f.stat, nil }
func (f file) Close() error               { return nil }

func (f file) Read(p []byte) (int, error) {
	content, err := f.load()
	if err != nil {
		return 0, err
	}
	return content.Read(p)
}

// folder is an open folder.
type folder struct {
	stat   info
	unread []fs.DirEntry
}

func (f *folder) Stat() (fs.FileInfo, error) { return f.stat, nil }
func (f *folder) Close() error               { return nil }

func (f *folder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.stat.Name(), Err: errFolder}
}

func (f *folder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	read := f.unread[:n:n]
	f.unread = f.unread[n:]
	return read, nil
}
