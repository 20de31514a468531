package secrets

import (
	"io"

	"github.com/pgpillar/pgpillar/pillar/internal/gpg"
)

// EncryptStream writes a binary OpenPGP message of any size to out. It is complete once the result is closed.
func (k *PublicKeys) EncryptStream(out io.Writer) (io.WriteCloser, error) {
	return k.keys.EncryptStream(out)
}

// DecryptStream opens such a message. The plaintext may be used only after the reader has returned io.EOF.
func DecryptStream(message io.Reader, keys GPGConfig) (io.Reader, error) {
	ring, err := gpg.OpenKeyring(keys)
	if err != nil {
		return nil, err
	}
	return ring.DecryptStream(message)
}
