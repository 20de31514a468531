package agent

import (
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/pgbouncer"
)

func TestOnlyAPoolsSpareConnectionsAreLeftOutOfDraining(t *testing.T) {
	spare := []pgbouncer.Connection{{User: "app", Port: 40001}, {User: "app", Port: -1}, {User: "kim", Port: 40002}}
	for name, c := range map[string]struct {
		ports  []int
		cutoff time.Time
		want   int
	}{
		"both are the pool's":        {ports: []int{40001, -1}},
		"another on the socket":      {ports: []int{-1, -1}, want: 1},
		"the port of another user's": {ports: []int{40002}, want: 1},
		"a port that is not known":   {ports: []int{0}, want: 1},
		"under a cutoff":             {ports: []int{40001, -1}, cutoff: time.Unix(1, 0), want: 2},
	} {
		var sessions []apply.Session
		for _, port := range c.ports {
			sessions = append(sessions, apply.Session{Role: "app", ClientPort: port})
		}
		if got := countInUse(sessions, spare, map[string]time.Time{"app": c.cutoff}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
