// Package signers finds the person whose OpenPGP or SSH key signed a commit.
package signers

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pillar/internal/gpg"
	"github.com/pgpillar/pgpillar/pkg/textfile"
)

var privateKeyStart = regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-`)

// KeyFile holds OpenPGP public keys, or SSH public keys as lines of authorized_keys or allowed_signers.
type KeyFile struct {
	Name string
	Data []byte
}

// Keyring tells who signed a commit. It is safe for concurrent use.
type Keyring struct {
	// owners maps the fingerprint of every key and subkey to a person.
	owners map[string]string
	gpg    []gpg.SigningKey
	ssh    []sshSigner
}

// Parse reads each person's key files. Its error is an *Error.
func Parse(files map[string][]KeyFile) (*Keyring, error) {
	s := &Keyring{owners: map[string]string{}}
	for _, person := range slices.Sorted(maps.Keys(files)) {
		for _, file := range files[person] {
			if err := s.add(person, file); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Keyring) add(person string, file KeyFile) error {
	at := pillar.Position{File: file.Name}
	data := textfile.Decode(file.Data)
	switch {
	case privateKeyStart.Match(data):
		return at.Errorf("%v", gpg.ErrPrivateKey)
	case bytes.Contains(data, []byte("-----BEGIN PGP ")), bytes.ContainsRune(data, 0):
		return s.addGPG(person, at, data)
	}
	return s.addSSH(person, file)
}

func (s *Keyring) addGPG(person string, at pillar.Position, data []byte) error {
	keys, err := gpg.ParseSigningKeys(data)
	if err != nil {
		return at.Errorf("%v", err)
	}
	for _, key := range keys {
		for _, fingerprint := range key.Fingerprints() {
			if err := s.own(person, fingerprint, at); err != nil {
				return err
			}
		}
	}
	s.gpg = append(s.gpg, keys...)
	return nil
}

func (s *Keyring) own(person, fingerprint string, at pillar.Position) error {
	if other, ok := s.owners[fingerprint]; ok && other != person {
		return at.Errorf("the key %s is listed for both %q and %q; one key cannot stand for two people", fingerprint, other, person)
	}
	s.owners[fingerprint] = person
	return nil
}

// Signer returns the person whose key signed the commit, or says in a few words why there is none.
// The key must be valid now, whatever date the commit and its signature bear. Of a key that is
// listed twice every copy must be, so that an old export cannot hide a revocation.
func (s *Keyring) Signer(commit git.Commit) (person string, err error) {
	signature, signed, err := git.Signature(commit)
	switch {
	case err != nil:
		return "", err
	case signature == "":
		return "", errors.New("not signed")
	case strings.HasPrefix(signature, "-----BEGIN PGP SIGNATURE-----"):
		return s.gpgSigner(signature, signed)
	case strings.HasPrefix(signature, "-----BEGIN SSH SIGNATURE-----"):
		return s.sshSigner(signature, signed)
	}
	return "", errors.New("signed with neither an OpenPGP nor an SSH key")
}

func (s *Keyring) gpgSigner(armored string, signed []byte) (string, error) {
	signature, err := gpg.ParseSignature(armored)
	if err != nil {
		return "", err
	}
	person := ""
	for _, key := range s.gpg {
		if !signature.Claims(key) {
			continue
		}
		if err := signature.Verify(key, signed); err != nil {
			return "", err
		}
		person = s.owners[key.Fingerprints()[0]]
	}
	if person == "" {
		return "", fmt.Errorf("signed by the unknown key %s", signature.Issuer())
	}
	return person, nil
}
