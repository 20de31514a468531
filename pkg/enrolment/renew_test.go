package enrolment

import (
	"crypto/ed25519"
	"slices"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/wire"
)

func TestAGrantNeedsATrustedSignatureAndItsOwnNonce(t *testing.T) {
	trusted, old, _ := ed25519.GenerateKey(nil)
	_, other, _ := ed25519.GenerateKey(nil)
	for name, c := range map[string]struct {
		keys  []ed25519.PrivateKey
		nonce string
		opens bool
	}{
		"the trusted key":    {[]ed25519.PrivateKey{old}, "now", true},
		"during a rollover":  {[]ed25519.PrivateKey{other, old}, "now", true},
		"another key":        {[]ed25519.PrivateKey{other}, "now", false},
		"no signature":       {nil, "now", false},
		"an earlier request": {[]ed25519.PrivateKey{old}, "then", false},
	} {
		signed, err := Grant{Nonce: c.nonce}.Sign(c.keys...)
		if err == nil {
			_, err = signed.open(wire.Trust{SigningKey: slices.Clone(trusted)}, "now")
		}
		if (err == nil) != c.opens {
			t.Errorf("%s: %v", name, err)
		}
	}
}
