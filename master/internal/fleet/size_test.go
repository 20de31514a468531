package fleet

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestTenThousandClustersWithGrainsAreAccepted(t *testing.T) {
	f, err := Parse(FileName, []byte(testbed.LargeFleet(10_000, 20)+"environments: {prod: {approvals: [platform]}}"))
	if err != nil {
		t.Fatal(err)
	}
	last, err := f.Select("G@g19:value-9999")
	if err != nil || len(f.Clusters()) != 10_000 || len(last) != 1 || last[0].Name != "c9999" || len(last[0].Approvals) != 1 {
		t.Errorf("there are %d clusters, and the last is %+v: %v", len(f.Clusters()), last, err)
	}
}

func TestAFleetPastALimitGetsAdviceThatIsPossible(t *testing.T) {
	aliases := func(value string, uses int) string {
		return "clusters: {a: {grains: {x: &x " + value + ", y: [" + strings.Repeat("*x,", uses) + "]}}}"
	}
	for limit, text := range map[string]string{
		"limit of 16 MiB;":                 strings.Repeat(" ", pillar.MaxFleetBytes+1),
		"limit of 500000 keys, items":      testbed.LargeFleet(12_000, 20),
		"limit of 1000000 keys and values": aliases("["+strings.Repeat("1,", 1000)+"]", 1000),
		"limit of 32 MiB of text":          aliases(strings.Repeat("x", 1<<20), 32),
	} {
		_, err := Parse(FileName, []byte(text))
		if err == nil || !strings.Contains(err.Error(), limit) || !strings.Contains(err.Error(), "; move grains") || !strings.HasPrefix(err.Error(), "fleet.yaml:") {
			t.Errorf("want the %s, have %v", limit, err)
		}
	}
}

func TestAFaultInEveryClusterGivesAShortError(t *testing.T) {
	_, err := Parse(FileName, []byte(strings.ReplaceAll(testbed.LargeFleet(1000, 1), "grains", "grain")))
	if err == nil || strings.Count(err.Error(), "\n") != maxFaults || !strings.Contains(err.Error(), "first 20 of 1000 faults") {
		t.Errorf("the error is %.3000v", err)
	}
}
