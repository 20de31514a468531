package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// packPillar puts a folder's files into a zip archive. It leaves out what is hidden, such as .git, and follows links only within the folder.
func packPillar(dir string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("the pillar: %w", err)
	}
	defer root.Close()
	if _, err := root.Stat("top.sls"); err != nil {
		return nil, fmt.Errorf("%s has no top.sls, so it is not a pillar, and nothing was sent; give the pillar's top folder", dir)
	}
	var packed bytes.Buffer
	p := packer{files: root.FS(), archive: zip.NewWriter(&packed), room: protocol.MaxUploadSize}
	if err := fs.WalkDir(p.files, ".", p.add); err != nil {
		return nil, fmt.Errorf("the pillar: %w", err)
	}
	if err := p.archive.Close(); err != nil {
		return nil, err
	}
	if packed.Len() > protocol.MaxUploadArchive {
		return nil, protocol.ErrUploadTooLarge
	}
	return packed.Bytes(), nil
}

type packer struct {
	files   fs.FS
	archive *zip.Writer
	// room is how many more bytes it may take.
	room int64
}

func (p *packer) add(path string, entry fs.DirEntry, err error) error {
	if err != nil || path == "." {
		return err
	}
	if hidden := strings.HasPrefix(entry.Name(), "."); entry.IsDir() && hidden {
		return fs.SkipDir
	} else if entry.IsDir() || hidden {
		return nil
	}
	info, err := fs.Stat(p.files, path)
	switch {
	case err != nil:
		return err
	case info.IsDir(): // A link to a folder. The system's limit on links in a path ends a cycle.
		return fs.WalkDir(p.files, path, p.add)
	case !info.Mode().IsRegular():
		return nil
	}
	if p.room -= info.Size(); p.room < 0 {
		return protocol.ErrUploadTooLarge
	}
	from, err := p.files.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := p.archive.Create(path)
	if err == nil {
		_, err = io.Copy(to, from)
	}
	return err
}
