package forward

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

type file struct{ path string }

// NewFile returns a sink that appends a line for each event.
func NewFile(path string) (Sink, error) {
	f := file{path}
	return f, f.deliver(context.Background(), nil)
}

// deliver opens the file for each batch, so that rotation needs no signal.
func (f file) deliver(_ context.Context, records []record) error {
	out, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer out.Close()
	opened, err := out.Stat()
	if err != nil {
		return err
	}
	if !opened.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so a write to it cannot be made durable; name a file on disk", f.path)
	}
	text, err := lineBreak(out, opened.Size())
	if err != nil {
		return err
	}
	for _, r := range records {
		text = append(append(text, r.body...), '\n')
	}
	if _, err := out.Write(text); err != nil {
		return err
	}
	if err := errors.Join(out.Sync(), f.syncDir()); err != nil {
		return err
	}
	if now, err := os.Stat(f.path); err != nil || !os.SameFile(opened, now) || now.Size() < opened.Size()+int64(len(text)) {
		return fmt.Errorf("%s was rotated during a write", f.path)
	}
	return nil
}

// lineBreak ends a last line that a crash or a full disk cut short. Its event was not acknowledged, and comes again.
func lineBreak(out *os.File, size int64) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	last := make([]byte, 1)
	if _, err := out.ReadAt(last, size-1); err != nil || last[0] == '\n' {
		return nil, err
	}
	return []byte{'\n'}, nil
}

// syncDir makes the file's directory entry durable, whoever created it.
func (f file) syncDir() error {
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
