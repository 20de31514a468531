package bundle

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/states"
)

func newRecipient(t *testing.T) (Recipient, ed25519.PrivateKey) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return Recipient{mtls.Identity{Kind: mtls.Agent, Cluster: "a", Name: "n"}, key, public}, private
}

func TestABundleOpensOnlyUnaltered(t *testing.T) {
	node, master := newRecipient(t)
	want := Release{Cluster: "a", Generation: Generation{7, 3}, Desired: states.Desired{Roles: map[string]states.Role{"app": {Login: true}}}}
	sealed, err := Bundle{node.Node, ToApply, want}.Seal(master, node.Key.PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := node.Open(sealed, ToApply); err != nil || !cmp.Equal(got, want) {
		t.Errorf("opened %+v, %v", got, err)
	}
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		for _, bad := range []Sealed{altered, sealed[:i]} {
			if _, err := node.Open(bad, ToApply); err == nil {
				t.Fatalf("it opens when changed or cut at byte %d", i)
			}
		}
	}
}

func TestABundleWithAnotherClustersStateIsRefused(t *testing.T) {
	node, master := newRecipient(t)
	sealed, err := Bundle{node.Node, ToApply, Release{Cluster: "b"}}.Seal(master, node.Key.PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := node.Open(sealed, ToApply); err == nil || !strings.Contains(err.Error(), `cluster "b"`) {
		t.Errorf("got %v", err)
	}
}

func TestStateThatIsNotUnderstoodIsRefused(t *testing.T) {
	node, master := newRecipient(t)
	body := `{"node": "agent/a/n", "purpose": "apply", "release": {"cluster": "a", "desired": {"publications": {}}}}`
	sealed, err := seal([]byte(body), master, node.Key.PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := node.Open(sealed, ToApply); err == nil || !strings.Contains(err.Error(), "upgrade the agent") {
		t.Errorf("got %v", err)
	}
}
