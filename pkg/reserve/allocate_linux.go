package reserve

import (
	"errors"
	"os"
	"syscall"
)

// allocate also fills the holes of a file that was copied as a sparse one.
func allocate(file *os.File, size int64) error {
	for {
		switch err := syscall.Fallocate(int(file.Fd()), 0, 0, size); {
		case err == nil:
			return nil
		case errors.Is(err, errors.ErrUnsupported):
			return padWithZeros(file, size)
		case !errors.Is(err, syscall.EINTR):
			return &os.PathError{Op: "allocate", Path: file.Name(), Err: err}
		}
	}
}
