package testbed

import (
	"fmt"
	"strings"
)

// LargeFleet is the clusters section of a fleet.yaml. Its clusters c0, c1 and so on have env prod, and the grains g0, g1 and so on.
func LargeFleet(clusters, grains int) string {
	var text strings.Builder
	text.WriteString("clusters:\n")
	for i := range clusters {
		fmt.Fprintf(&text, "  c%d:\n    env: prod\n    grains: {", i)
		for g := range grains {
			fmt.Fprintf(&text, "g%d: value-%d, ", g, i)
		}
		text.WriteString("}\n")
	}
	return text.String()
}
