package pki

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Folder holds the files of each generation of keys.
type Folder struct{ dir string }

func (f Folder) read(name string) (g *generation, err error) {
	path := func(file string) string { return filepath.Join(f.dir, name, file) }
	if vaultPath, absent := os.ReadFile(path(vaultFile)); absent != nil {
		g, err = fromFiles(path(certFile), path(keyFile))
	} else {
		var chain []byte
		if chain, err = mtls.ReadCertificate(path(certFile)); err == nil {
			g, err = newGeneration(chain, nil, string(vaultPath))
		}
	}
	if err == nil {
		g.signing, err = mtls.ReadKey[ed25519.PrivateKey](path(signingFile))
	}
	if err != nil {
		return nil, fmt.Errorf("loading the master's keys in %s: %w", path(""), err)
	}
	return g, nil
}

func (f Folder) readRing(state State) (*ring, error) {
	r := &ring{State: state}
	for _, name := range []string{state.Current, state.Other} {
		if name != "" {
			g, err := f.read(name)
			if err != nil {
				return nil, err
			}
			r.trusted = append(r.trusted, g)
		}
	}
	if state.Current == "" {
		return nil, fmt.Errorf("%s names no keys", filepath.Join(f.dir, stateFile))
	}
	if r.current = r.trusted[0]; state.Switched {
		slices.Reverse(r.trusted)
	}
	return r, nil
}

// Discard deletes the files of a generation that is no longer trusted.
func (f Folder) Discard(name string) (err error) {
	for _, file := range []string{certFile, keyFile, vaultFile, signingFile} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, name, file)))
	}
	if name != first {
		err = errors.Join(err, os.Remove(filepath.Join(f.dir, name)))
	}
	return err
}

// Has tells whether the folder holds a generation.
func (f Folder) Has(name string) bool {
	_, err := f.read(name)
	return err == nil
}
