package secrets_test

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestAStreamThatWasChangedNeverEndsProperly(t *testing.T) {
	t.Parallel()
	private, public, keyErr := secrets.GenerateKey("backup")
	keys, parseErr := secrets.ParsePublicKeys("key", []byte(public))
	if err := errors.Join(keyErr, parseErr); err != nil {
		t.Fatal(err)
	}
	var message bytes.Buffer
	in, err := keys.EncryptStream(&message)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Repeat("plain text ", 100)
	if _, err := io.WriteString(in, want); errors.Join(err, in.Close()) != nil {
		t.Fatal("could not encrypt")
	}
	config := secrets.GPGConfig{KeyFiles: []string{testbed.WriteFile(t, filepath.Join(t.TempDir(), "key"), private.Reveal())}}
	decrypt := func(message []byte) ([]byte, error) {
		plain, err := secrets.DecryptStream(bytes.NewReader(message), config)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	}

	whole := message.Bytes()
	if got, err := decrypt(whole); err != nil || string(got) != want {
		t.Fatalf("got %d bytes and %v", len(got), err)
	}
	if _, err := decrypt(append(slices.Clone(whole), 0)); err == nil {
		t.Error("a byte at the end passes")
	}
	for at := len(whole) - 1; at >= 0; at -= 7 {
		altered := slices.Clone(whole)
		altered[at] ^= 0x10
		if _, err := decrypt(altered); err == nil {
			t.Errorf("a change of byte %d passes", at)
		}
		if _, err := decrypt(whole[:at]); err == nil {
			t.Errorf("the first %d bytes pass", at)
		}
	}
}
