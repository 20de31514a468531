package fleet

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestEachRecentVersionIsParsedOnce(t *testing.T) {
	var cache Cache
	load := func(version int) *Fleet {
		name := fmt.Sprint("c", version)
		f, err := cache.Load(fstest.MapFS{FileName: {Data: []byte("clusters: {" + name + ": {env: prod}}\n")}})
		if err != nil || f.Clusters()[0].Name != name {
			t.Fatalf("version %d: got %+v, %v", version, f, err)
		}
		return f
	}
	first := load(0)
	for version := 1; version < keptVersions; version++ {
		load(version)
	}
	if load(0) != first {
		t.Error("a recent version was parsed again")
	}
	if load(keptVersions); load(0) == first {
		t.Errorf("more than %d versions are kept", keptVersions)
	}
}
