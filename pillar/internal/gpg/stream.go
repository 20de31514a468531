package gpg

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
)

var errStreamDamaged = errors.New("the OpenPGP message is cut short or damaged")

// DecryptStream opens a binary message of any size. Tampering shows only at the end,
// so the plaintext may be used only after the reader has returned io.EOF.
func (k *Keyring) DecryptStream(message io.Reader) (io.Reader, error) {
	in := bufio.NewReader(message)
	opened, err := openpgp.ReadMessage(in, k.keys, nil, nil)
	switch {
	case errors.Is(err, pgperrors.ErrKeyIncorrect) && len(k.keys.EntityList) == 0:
		return nil, errors.New("it is encrypted; give the private key with --gpg-key")
	case errors.Is(err, pgperrors.ErrKeyIncorrect):
		return nil, fmt.Errorf("it is damaged, or encrypted to another key than %s; `gpg --list-packets` names the key", keyNames(primaryIDs(k.keys.EntityList)))
	case err != nil || !opened.IsEncrypted:
		return nil, errors.New("it is damaged, or is not an encrypted OpenPGP message")
	}
	return &plaintext{body: opened.UnverifiedBody, rest: in}, nil
}

// plaintext keeps its first error, and never returns io.ErrUnexpectedEOF, which some decompressors take for a proper end.
type plaintext struct {
	body io.Reader
	// rest is what follows the message, which must be nothing.
	rest *bufio.Reader
	err  error
}

func (p *plaintext) Read(buffer []byte) (n int, err error) {
	if p.err != nil {
		return 0, p.err
	}
	n, err = p.body.Read(buffer)
	if err == nil {
		return n, nil
	}
	p.err = errStreamDamaged
	if _, after := p.rest.Peek(1); errors.Is(err, io.EOF) && errors.Is(after, io.EOF) {
		p.err = io.EOF
	}
	return n, p.err
}
