// Package daemon is what the master and the agent do alike as processes: read a
// configuration file, log, keep a folder to themselves, and serve metrics and probes.
package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
	"gopkg.in/yaml.v3"
)

var unknownField = regexp.MustCompile(`field (.*) not found in type .*`)

// ReadConfig fills config from a YAML file, in which an unknown key is an
// error. Each of paths points into config, and is then made absolute, starting
// from the file's folder, which is returned.
func ReadConfig[C any](file string, config *C, paths ...*string) (dir string, err error) {
	in, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	decoder := yaml.NewDecoder(in)
	decoder.KnownFields(true)
	if err := decoder.Decode(config); err != nil && !errors.Is(err, io.EOF) {
		return "", describe(file, err)
	}
	if dir, err = filepath.Abs(filepath.Dir(file)); err != nil {
		return "", err
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return dir, nil
}

// describe gives each fault as FILE:LINE, and speaks of keys and not of Go's types.
func describe(file string, err error) error {
	wrong, several := errors.AsType[*yaml.TypeError](err)
	if !several {
		return fmt.Errorf("%s: %w", file, err)
	}
	var faults []error
	for _, fault := range wrong.Errors {
		fault = unknownField.ReplaceAllString(fault, `unknown key "$1"`)
		faults = append(faults, fmt.Errorf("%s:%s", file, strings.TrimPrefix(fault, "line ")))
	}
	return errors.Join(faults...)
}

// Lock creates dir if need be, and keeps other processes from using it until the result is closed.
func Lock(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("%s is in use by another process; stop that one first", dir)
	}
	return lock, nil
}
