package release_test

import (
	"runtime"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// Every cluster does this for each commit since its last release, so it must not grow with the fleet.
func TestALookIntoAPastCommitCostsTheSameInALargeFleet(t *testing.T) {
	for name, rest := range map[string]string{"valid": "", "broken": "typo: 1\n"} {
		t.Run(name, func(t *testing.T) {
			small, large := bytesOfALook(t, testbed.LargeFleet(10, 5)+rest), bytesOfALook(t, testbed.LargeFleet(3000, 5)+rest)
			if large > 2*small+10_000 {
				t.Errorf("it allocates %d bytes with 10 clusters, and %d with 3,000", small, large)
			}
		})
	}
}

func bytesOfALook(t *testing.T, fleetYAML string) uint64 {
	source := testbed.NewGitRepo(t)
	source.Commit(map[string]string{fleet.FileName: fleetYAML})
	repository, err := git.Open(git.Config{URL: source.Dir}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	commit, err := repository.Fetch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var fleets fleet.Cache
	look := func() {
		revision, err := release.Open(commit, &fleets)
		if err != nil {
			return
		}
		if _, err := revision.Rulebook(); err != nil {
			t.Fatal(err)
		}
		if _, err := revision.Fleet.Cluster("added-later"); err == nil {
			t.Fatal("the fleet has a cluster that is not listed")
		}
	}
	look()
	const looks = 50
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range looks {
		look()
	}
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) / looks
}
