package git

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
)

// Signature returns a commit's armored signature, which is empty if it has none, and the bytes that were signed.
func Signature(commit Commit) (signature string, signed []byte, err error) {
	if commit.cache == nil {
		return "", nil, errors.New("the commit is not from a repository")
	}
	found, err := commit.cache.commit(plumbing.NewHash(commit.ID))
	if err != nil || found.PGPSignature == "" {
		return "", nil, err
	}
	// go-git reads the stored object again and cuts the signature out, so other headers stay as they were signed.
	commit.cache.mu.Lock()
	defer commit.cache.mu.Unlock()
	var payload plumbing.MemoryObject
	if err := found.EncodeWithoutSignature(&payload); err != nil {
		return "", nil, err
	}
	signed, err = readObject(&payload)
	return found.PGPSignature, signed, err
}
