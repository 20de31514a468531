package source

import (
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestStatusAndDoctorAgreeOnTheAgeOfTheLastFetch(t *testing.T) {
	now := time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC)
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	for name, c := range map[string]struct {
		times FetchTimes
		poll  time.Duration
		level checkup.Level
		text  string
	}{
		"recent":             {FetchTimes{started: ago(900), succeeded: ago(12)}, 30 * time.Second, checkup.OK, "was 12s ago"},
		"at the limit":       {FetchTimes{started: ago(900), succeeded: ago(90)}, 30 * time.Second, checkup.OK, "was 1m30s ago"},
		"past the limit":     {FetchTimes{started: ago(900), succeeded: ago(91)}, 30 * time.Second, checkup.Failed, "was 1m31s ago"},
		"a long interval":    {FetchTimes{started: ago(900), succeeded: ago(600)}, time.Hour, checkup.OK, "was 10m0s ago"},
		"under the floor":    {FetchTimes{started: ago(900), succeeded: ago(15)}, time.Second, checkup.OK, "was 15s ago"},
		"over the floor":     {FetchTimes{started: ago(900), succeeded: ago(16)}, time.Second, checkup.Failed, "was 16s ago"},
		"the first one runs": {FetchTimes{started: ago(5)}, 30 * time.Second, checkup.Warning, "no fetch has succeeded in the 5s"},
		"never":              {FetchTimes{started: ago(91)}, 30 * time.Second, checkup.Failed, "no fetch has succeeded in the 1m31s"},
	} {
		t.Run(name, func(t *testing.T) {
			if check := c.times.Examine(now, c.poll)[0]; check.Level != c.level || !strings.Contains(check.Found, c.text) {
				t.Errorf("doctor has %+v, want %s with %q", check, c.level, c.text)
			}
			var status protocol.FleetStatus
			c.times.AddTo(&status, now, c.poll)
			if overdue := c.level == checkup.Failed; status.FetchOverdue != overdue || strings.Contains(strings.Join(status.Problems, ""), c.text) != overdue {
				t.Errorf("status is %+v, want overdue: %t", status, overdue)
			}
			var fetched time.Time
			if status.FetchAge != nil {
				fetched = ago(*status.FetchAge)
			}
			if !fetched.Equal(c.times.succeeded) || !status.Fetched.Equal(c.times.succeeded) {
				t.Errorf("status has the time %s, and by its age %s; want %s", status.Fetched, fetched, c.times.succeeded)
			}
		})
	}
}
