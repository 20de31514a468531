package screen

import (
	"testing"
	"time"
)

func TestDurationIsWrittenAsItIsTyped(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"90d": 2160 * time.Hour, "36h": 36 * time.Hour, "1h30m": 90 * time.Minute, "10m": 10 * time.Minute,
		"1m30s": 90 * time.Second, "1h0m10s": time.Hour + 10*time.Second, "0s": 0,
	} {
		if got := Duration(d); got != want {
			t.Errorf("Duration(%s) is %s, want %s", d, got, want)
		}
	}
}
