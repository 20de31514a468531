// Package checkup holds what `pgpillar doctor` and `pgpillar-agent status` find,
// and the checks that the operator, the master and the agent all need.
package checkup

import (
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

const (
	// maxSkew is small beside the shortest lease that anyone would grant.
	maxSkew = 5 * time.Second
	// notice is how long before an expiry the warning can start.
	notice = 14 * 24 * time.Hour
)

// Level says how bad a finding is.
type Level string

// The levels. Only Failed means that something does not work.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failed  Level = "failed"
)

// Check is one finding. It never holds a secret.
type Check struct {
	// Where is master, CLUSTER or CLUSTER/NODE, and empty for the host that asks.
	Where string `json:"where,omitempty"`
	Name  string `json:"check"`
	Level Level  `json:"level"`
	Found string `json:"found"`
	// Fix is empty if Found says it.
	Fix string `json:"fix,omitempty"`
}

// List is findings in the order in which they were made.
type List []Check

// Pass notes that all is well.
func (l *List) Pass(name, found string) { *l = append(*l, Check{"", name, OK, found, ""}) }

// Warn notes what works now, and should be fixed.
func (l *List) Warn(name, found, fix string) { *l = append(*l, Check{"", name, Warning, found, fix}) }

// Fail notes what does not work.
func (l *List) Fail(name, found, fix string) { *l = append(*l, Check{"", name, Failed, found, fix}) }

// Add appends findings that were made at another place.
func (l *List) Add(where string, others List) {
	for _, check := range others {
		check.Where = where
		*l = append(*l, check)
	}
}

// Failed tells whether any check has.
func (l *List) Failed() bool {
	return slices.ContainsFunc(*l, func(c Check) bool { return c.Level == Failed })
}

// Private warns of those files that any user may read, or their group may replace. An empty name is skipped.
func (l *List) Private(files ...string) {
	open := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		info, err := os.Stat(file) // Whoever needs the file says that it is missing.
		return err != nil || info.Mode()&0o026 == 0
	})
	if len(open) == 0 {
		l.Pass("file modes", "the private keys are closed to other users")
		return
	}
	l.Warn("file modes", "other users can read or replace "+strings.Join(open, ", "), "run `chmod go-rwx` on each, and replace any key that may have been copied")
}

// Certificate checks a certificate's dates. One that renews itself has done so long before this warns.
func (l *List) Certificate(name, holder string, cert *x509.Certificate, fix string) {
	end := cert.NotAfter.UTC().Format(time.RFC3339)
	switch left := time.Until(cert.NotAfter); {
	case left < 0:
		l.Fail(name, holder+" expired at "+end, fix)
	case time.Until(cert.NotBefore) > 0:
		l.Fail(name, holder+" is not valid until "+cert.NotBefore.UTC().Format(time.RFC3339), "set this host's clock, or the master's")
	case left < min(notice, cert.NotAfter.Sub(cert.NotBefore)/3):
		l.Warn(name, holder+" expires at "+end, fix)
	default:
		l.Pass(name, holder+" is valid until "+end)
	}
}

// Report is what a daemon says of itself.
type Report struct {
	Version string `json:"version"`
	// Started and Finished are by its own clock.
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	Checks   List      `json:"checks,omitempty"`
}

// Make runs checks, if there are any, and reports on this process.
func Make(checks func() List) Report {
	r := Report{Version: daemon.Version(), Started: time.Now()}
	if checks != nil {
		r.Checks = checks()
	}
	r.Finished = time.Now()
	return r
}

// Compare compares the clock and version of peer with those of this process, which is called self.
// It warns about a clock only if the delay between asked and answered cannot explain the difference.
func (l *List) Compare(peer, self string, r Report, asked, answered time.Time) {
	const fix = "run NTP on both hosts; leases, locks and certificates begin and end by these clocks"
	switch behind, ahead := asked.Sub(r.Started), r.Finished.Sub(answered); {
	case behind > maxSkew:
		l.Warn("clock", fmt.Sprintf("%s's clock is %s behind %s's", peer, behind.Round(time.Second), self), fix)
	case ahead > maxSkew:
		l.Warn("clock", fmt.Sprintf("%s's clock is %s ahead of %s's", peer, ahead.Round(time.Second), self), fix)
	default:
		l.Pass("clock", peer+" and "+self+" agree")
	}
	if own := daemon.Version(); r.Version == own {
		l.Pass("version", own)
	} else {
		l.Warn("version", fmt.Sprintf("%s has %s, and %s has %s", peer, r.Version, self, own), "upgrade the older one; masters go first, then agents and operators")
	}
}
