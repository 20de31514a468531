package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func byWave(a, b fleet.Cluster) int { return cmp.Compare(a.Wave, b.Wave) }

// InBatches works wave by wave. With a size it takes that many clusters at a time, and stops after a batch in which one did not converge.
func InBatches(clusters []fleet.Cluster, size int, work func(fleet.Cluster) protocol.Outcome) (outcomes []protocol.Outcome) {
	slices.SortStableFunc(clusters, byWave)
	for len(clusters) > 0 {
		n := 1
		for n < len(clusters) && n != size && clusters[n].Wave == clusters[0].Wave {
			n++
		}
		batch := release.ForEach(clusters[:n], agents.AtOnce, work)
		outcomes, clusters = append(outcomes, batch...), clusters[n:]
		if i := slices.IndexFunc(batch, func(o protocol.Outcome) bool { return o.Failed() || len(o.Blocks) > 0 }); i >= 0 && size > 0 {
			for _, left := range clusters {
				outcomes = append(outcomes, release.Outcome(left.Name, nil, release.Blocked{"not tried, because " + batch[i].Cluster + " did not converge"}))
			}
			break
		}
	}
	return outcomes
}

// BatchSize reads a number or a percentage of all. It is 0 for none.
func BatchSize(text string, all int) (int, error) {
	number, isShare := strings.CutSuffix(text, "%")
	size, err := strconv.Atoi(number)
	switch {
	case text == "":
		return 0, nil
	case err != nil || size < 1 || isShare && size > 100:
		return 0, fmt.Errorf("a batch is a number of clusters or a share of them, such as 5 or 10%%, and %q is neither", text)
	case isShare:
		return (size*all + 99) / 100, nil
	}
	return size, nil
}
