package master

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/pgpillar/pgpillar/pillar/secrets"
)

var errNoBackup = errors.New("the file is not what `pgpillar master backup` writes, or is damaged")

// BackupFile is a backup to be restored.
type BackupFile struct {
	Content io.ReadSeeker
	// Keys decrypt it, if it is encrypted.
	Keys secrets.GPGConfig
}

// open starts at the beginning, and decrypts if that is needed.
func (f BackupFile) open() (io.Reader, error) {
	if _, err := f.Content.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	in := bufio.NewReader(f.Content)
	first, err := in.Peek(1)
	switch {
	case errors.Is(err, io.EOF):
		return nil, errNoBackup
	case err != nil:
		return nil, err
	case first[0]&0x80 == 0: // Each OpenPGP packet begins with this bit, and zstd does not.
		return in, nil
	}
	plain, err := secrets.DecryptStream(in, f.Keys)
	if err != nil {
		return nil, fmt.Errorf("decrypting the backup: %w", err)
	}
	return plain, nil
}

// read visits every item. Only at the end does it know that the file is whole.
func (f BackupFile) read(visit func(backupItem) error) (head manifest, err error) {
	compressed, err := f.open()
	if err != nil {
		return head, err
	}
	text, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return head, err
	}
	defer text.Close()
	decoder := json.NewDecoder(text)
	switch err := decoder.Decode(&head); {
	case err != nil || head.Format == 0:
		return head, errNoBackup
	case head.Format > backupFormat:
		return head, fmt.Errorf("the backup has format %d, and this version reads up to %d; upgrade pgpillar", head.Format, backupFormat)
	}
	for ended := false; ; {
		var item backupItem
		if err := decoder.Decode(&item); ended && errors.Is(err, io.EOF) {
			return head, nil
		} else if err != nil {
			return head, fmt.Errorf("the backup is cut short or damaged: %w", err)
		}
		if err := visit(item); err != nil {
			return head, err
		}
		ended = item.End != nil
	}
}
