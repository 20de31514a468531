package release

import (
	"context"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/states"
)

func TestAnAppIsHeldBackWhileAnotherIsReleased(t *testing.T) {
	const monitor = `, groups: {m: }, grants: {monitor: {to: m, database: "*", privileges: {database: connect}}}}`
	commits := map[string]string{
		"old": "pgpillar: {apps: {a: {password: false}}" + monitor,
		"new": "pgpillar: {apps: {a: , b: , c: }" + monitor,
	}
	open := func(_ context.Context, id string) (*Revision, error) {
		return Open(git.Commit{ID: id, Files: fstest.MapFS{
			"top.sls": {Data: []byte("base: {'*': [app]}")},
			"app.sls": {Data: []byte(commits[id])},
		}}, new(fleet.Cache))
	}
	latest, err := open(t.Context(), "new")
	if err != nil {
		t.Fatal(err)
	}
	latest.OpenCommit = open
	want := candidate(t, "pgpillar: {apps: {a: {password: false}, b: }"+monitor)
	held := candidate(t, commits["new"]).Digests().Differing(want.Digests())
	if !slices.Contains(held, states.Address{Type: states.TypeGrant, Name: "monitor@c"}) {
		t.Fatalf("these differ: %v", held)
	}
	mixed, err := (&Mixer{Latest: latest, Cluster: "dev"}).Compile(t.Context(), []store.Kept{{Commit: "old", Addresses: held}})
	if err != nil {
		t.Fatal(err)
	}
	if !mixed.Same(want) {
		t.Errorf("the mix differs in %v", mixed.Digests().Differing(want.Digests()))
	}
}
