package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
)

// unknownInList refuses a target that is only a list, if a name in it is mistyped. Otherwise an order would miss that cluster unnoticed.
func unknownInList(target string, chosen []fleet.Cluster) error {
	list, isList := strings.CutPrefix(target, "L@")
	if !isList || len(strings.Fields(list)) != 1 {
		return nil
	}
	for name := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		if name != "" && !slices.ContainsFunc(chosen, func(cluster fleet.Cluster) bool { return cluster.Name == name }) {
			return fmt.Errorf("%q in the list %w; `pgpillar status` lists them", name, errNoMatch)
		}
	}
	return nil
}
