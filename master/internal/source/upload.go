package source

import (
	"archive/zip"
	"bytes"
	"fmt"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// OpenUpload reads a pillar that an operator has sent as a zip archive. It has no commit, so it can only be planned.
func (s *Source) OpenUpload(archive []byte) (*Snapshot, error) {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, fmt.Errorf("the pillar's files: %w", err)
	}
	// The reader fails on a file that is larger than it says.
	room := uint64(protocol.MaxUploadSize)
	for _, file := range files.File {
		if file.UncompressedSize64 > room {
			return nil, protocol.ErrUploadTooLarge
		}
		room -= file.UncompressedSize64
	}
	return s.Open(git.Commit{Files: files}), nil
}
