package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar"
)

var errNoMatch = errors.New("matches no cluster")

// choose returns the known clusters that target matches. The fleet may be nil.
func (s *Services) choose(listed *fleet.Fleet, target string) ([]fleet.Cluster, error) {
	var nodegroups map[string]string
	if listed != nil {
		nodegroups = listed.Options().Nodegroups
	}
	matcher, err := pillar.ParseTarget(target, nodegroups)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(s.Agents.Clusters(listed), func(cluster fleet.Cluster) bool {
		return cluster.Name != target && !matcher.Match(cluster.Cluster)
	})
	if len(chosen) == 0 {
		return nil, noMatch(target)
	}
	return chosen, unknownInList(target, chosen)
}

func noMatch(target string) error {
	return fmt.Errorf("target %q %w; `pgpillar status` lists them", target, errNoMatch)
}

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
