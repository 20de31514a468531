// Package chaos injects seeded faults into a whole installation under a stream of commits and orders,
// and then holds pgpillar to its promises by what PostgreSQL and Patroni have recorded.
package chaos

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to inject; 0 is one of each kind, with a short lease")
	seed       = flag.Uint64("seed", 1, "picks the faults and their order")
)

// clock is how the test's log gives times, to be looked up in the servers' logs.
const clock = "15:04:05.000"

func TestMain(m *testing.M) { cli.Main(m) }

type fault struct {
	name string
	// share is how many there are in a deck. Those that wait out a lease or a ttl are the fewest.
	share  int
	inject func(*world)
}

// deal draws from shuffled decks, so that every seed has the same mix.
func deal(random *rand.Rand, count int) (dealt []fault) {
	var deck []fault
	for _, f := range []fault{
		{"leader killed in mid-apply", 3, (*world).killLeader},
		{"leader killed with unreplicated orders", 1, (*world).loseOrders},
		{"switchover", 3, (*world).switchOver},
		{"Patroni alone killed", 2, (*world).killPatroni},
		{"agent killed", 6, (*world).killAgent},
		{"active master killed", 1, (*world).killMaster},
		{"master paused past its lease", 1, (*world).pauseMaster},
		{"broker killed", 2, (*world).killBroker},
		{"connection cut", 6, (*world).cutConnection},
	} {
		if count == 0 {
			f.share = 1
		}
		deck = append(deck, slices.Repeat([]fault{f}, f.share)...)
	}
	if count == 0 {
		count = len(deck)
	}
	for len(dealt) < count {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	return dealt[:count]
}

func TestChaos(t *testing.T) {
	random, lease := rand.New(rand.NewPCG(*seed, 0)), 15*time.Second
	if *faultCount == 0 {
		lease = 5 * time.Second
	}
	faults := deal(random, *faultCount)
	w := startWorld(t, random, lease)
	stopCommits, stopOrders := w.pillar.stream(), w.operator.stream()
	for i, f := range faults {
		began := time.Now()
		t.Logf("%s fault %d of %d: %s", began.UTC().Format(clock), i+1, len(faults), f.name)
		f.inject(w)
		w.note("recovery from "+f.name, time.Since(began))
	}
	stopOrders()
	stopCommits()

	w.patroni.AwaitHealthy()
	for _, n := range w.nodes {
		w.awaitCatalog(n, w.pillar.head)
	}
	w.checkOrders()
	w.checkWrites()
	w.checkEvents()
	t.Logf("audit verify: %s", w.operate("audit", "verify"))

	t.Logf("seed %d, %d faults, %d commits, a lease of %s", *seed, len(faults), w.pillar.head, lease)
	for _, name := range slices.Sorted(maps.Keys(w.times)) {
		times := slices.Sorted(slices.Values(w.times[name]))
		median := (times[len(times)/2] + times[(len(times)-1)/2]) / 2
		t.Logf("%-52s %3d times, median %5.2f s, max %5.2f s", name, len(times), median.Seconds(), slices.Max(times).Seconds())
	}
}
