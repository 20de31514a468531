package fleetview

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestNothingIsGreenWhileTheFetchIsOverdue(t *testing.T) {
	s := screen.Screen{Color: true}
	green, _, _ := strings.Cut(s.Paint(screen.Green, "|"), "|")
	for _, overdue := range []bool{false, true} {
		var out strings.Builder
		if err := Status(&out, protocol.FleetStatus{FetchAge: new(95), FetchOverdue: overdue, Clusters: []cluster{converged("hr")}}, s); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), "Last successful fetch: 1m35s ago.") || strings.Contains(out.String(), green) == overdue {
			t.Errorf("overdue: %t, and the status is %q", overdue, &out)
		}
	}
}
