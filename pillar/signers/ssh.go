package signers

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/pgpillar/pgpillar/pillar"
)

// sshNamespace keeps a signature that was made for something else from passing as a commit's.
const sshNamespace = "git"

// sshPrincipals matches the first field of an allowed_signers line. The person comes from fleet.yaml instead.
var sshPrincipals = regexp.MustCompile(`^("[^"]*"|\S+)\s+`)

// sshSigner is a public key with the limits that its line sets.
type sshSigner struct {
	key         ssh.PublicKey
	fingerprint string
	from, until time.Time
	notForGit   bool
}

func (s *Keyring) addSSH(person string, file KeyFile) error {
	text, err := pillar.DecodeText(file.Name, file.Data)
	if err != nil {
		return err
	}
	before := len(s.ssh)
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		at := pillar.Position{File: file.Name, Line: i + 1}
		signer, err := parseSSHSigner(line)
		if err != nil {
			return at.Errorf("%v", err)
		}
		if err := s.own(person, signer.fingerprint, at); err != nil {
			return err
		}
		s.ssh = append(s.ssh, signer)
	}
	if len(s.ssh) == before {
		return pillar.Position{File: file.Name}.Errorf("it holds no key; save the output of `gpg --armor --export`, or an SSH .pub file")
	}
	return nil
}

func parseSSHSigner(line string) (sshSigner, error) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(sshPrincipals.ReplaceAllString(line, "")))
	}
	if err != nil || strings.HasPrefix(line, "@revoked") {
		return sshSigner{}, errors.New("this is not a public key; give the one line of an SSH .pub file, or the output of `gpg --armor --export`")
	}
	errCertificate := errors.New("SSH certificates and their authorities are not supported; list the person's own public key")
	if _, ok := key.(*ssh.Certificate); ok {
		return sshSigner{}, errCertificate
	}
	signer := sshSigner{key: key, fingerprint: ssh.FingerprintSHA256(key)}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		switch value = strings.Trim(value, `"`); strings.ToLower(name) {
		case "cert-authority":
			err = errCertificate
		case "namespaces":
			signer.notForGit = !matchesSSHPatterns(value, sshNamespace)
		case "valid-after":
			signer.from, err = parseSSHTime(value)
		case "valid-before", "expiry-time":
			signer.until, err = parseSSHTime(value)
		}
		if err != nil {
			return sshSigner{}, err
		}
	}
	return signer, nil
}

// matchesSSHPatterns reads a list of globs, in which one that begins with ! overrules the others.
func matchesSSHPatterns(list, name string) bool {
	found := false
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches, _ := path.Match(pattern, name); matches {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

// parseSSHTime takes every time as UTC, so that the result does not depend on the master's time zone.
func parseSSHTime(value string) (time.Time, error) {
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if parsed, err := time.Parse(layout, strings.TrimRight(value, "Zz")); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write YYYYMMDD or YYYYMMDDHHMM", value)
}

func (s *Keyring) sshSigner(armored string, signed []byte) (string, error) {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil || strings.Count(armored, "-----BEGIN ") != 1 {
		return "", errors.New("bad signature")
	}
	fingerprint := ssh.FingerprintSHA256(signature.PublicKey)
	for _, signer := range s.ssh {
		if signer.fingerprint != fingerprint {
			continue
		}
		if err := signer.verify(signature, signed); err != nil {
			return "", err
		}
	}
	person, ok := s.owners[fingerprint]
	if !ok {
		return "", fmt.Errorf("signed by the unknown key %s", fingerprint)
	}
	return person, nil
}

func (s sshSigner) verify(signature *sshsig.Signature, signed []byte) error {
	switch now := time.Now(); {
	case sshsig.Verify(bytes.NewReader(signed), signature, s.key, signature.HashAlgorithm, sshNamespace) != nil:
		return errors.New("bad signature")
	case !s.until.IsZero() && now.After(s.until):
		return fmt.Errorf("signed by the expired key %s", s.fingerprint)
	case now.Before(s.from):
		return fmt.Errorf("signed by the key %s, which is not valid yet", s.fingerprint)
	case s.notForGit:
		return fmt.Errorf("signed by the key %s, whose namespaces leave out git", s.fingerprint)
	}
	return nil
}
