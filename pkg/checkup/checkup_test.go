package checkup

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

func TestOnlyWhatNoDelayExplainsIsSkew(t *testing.T) {
	asked := time.Now()
	for _, c := range []struct {
		started, finished, answered time.Duration
		want                        string
	}{
		{20 * time.Second, 21 * time.Second, 40 * time.Second, "agree"},
		{-time.Minute, -30 * time.Second, 30 * time.Second, "1m0s behind"},
		{time.Minute, 90 * time.Second, 30 * time.Second, "1m0s ahead"},
	} {
		var checks List
		checks.Compare("it", "we", Report{Version: daemon.Version(), Started: asked.Add(c.started), Finished: asked.Add(c.finished)}, asked, asked.Add(c.answered))
		if !strings.Contains(checks[0].Found, c.want) || checks[1].Level != OK {
			t.Errorf("%v gives %v", c, checks)
		}
	}
}

func TestAnotherVersionIsAWarning(t *testing.T) {
	report, checks := Make(nil), List{}
	report.Version = "v0.0.1"
	if checks.Compare("it", "we", report, report.Started, report.Finished); checks[1].Level != Warning {
		t.Error(checks)
	}
}

func TestAnExpiryIsJudgedByTheLifetime(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		from, to time.Duration
		want     Level
	}{{-10 * day, 20 * day, OK}, {-21 * day, 9 * day, Warning}, {-31 * day, -day, Failed}, {day, 31 * day, Failed}, {-time.Minute, time.Hour, OK}, {-300 * day, 20 * day, OK}} {
		var checks List
		if checks.Certificate("", "", &x509.Certificate{NotBefore: time.Now().Add(c.from), NotAfter: time.Now().Add(c.to)}, ""); checks[0].Level != c.want {
			t.Errorf("%v gives %v", c, checks)
		}
	}
}
