package source

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// A fetch is overdue after this many poll intervals without success. With a very
// short interval, the floor keeps one slow fetch from counting as a fault.
const (
	overduePolls = 3
	overdueFloor = 15 * time.Second
)

// FetchTimes says when the master began to follow the branch, when a fetch last ended, and when one last succeeded.
type FetchTimes struct{ started, ended, succeeded time.Time }

func (f *FetchTimes) note(now time.Time, err error) {
	f.ended = now
	if err == nil {
		f.succeeded = now
	}
}

// describe puts the age of the last successful fetch into words, and tells whether it is too old.
func (f FetchTimes) describe(now time.Time, poll time.Duration) (text string, overdue bool) {
	age := now.Sub(f.succeeded)
	text = "the last successful fetch was " + age.Truncate(time.Second).String() + " ago"
	if f.succeeded.IsZero() {
		age = now.Sub(f.started)
		text = "no fetch has succeeded in the " + age.Truncate(time.Second).String() + " since the master started"
	}
	return text, age > max(overduePolls*poll, overdueFloor)
}

// AddTo is for `status`.
func (f FetchTimes) AddTo(status *protocol.FleetStatus, now time.Time, poll time.Duration) {
	if !f.succeeded.IsZero() {
		status.Fetched, status.FetchAge = f.succeeded.UTC(), new(int(now.Sub(f.succeeded).Seconds()))
	}
	if text, overdue := f.describe(now, poll); overdue {
		status.FetchOverdue = true
		status.Problems = append(status.Problems, text+", so newer commits may be missing; run `pgpillar doctor` to find the cause")
	}
}

// Examine is for `doctor`.
func (f FetchTimes) Examine(now time.Time, poll time.Duration) (checks checkup.List) {
	switch text, overdue := f.describe(now, poll); {
	case overdue:
		checks.Fail("fetch", text, "check the git server and the network to it; the master's log says why fetches fail. Until then, each cluster keeps its current release")
	case f.succeeded.IsZero():
		checks.Warn("fetch", text, "")
	default:
		checks.Pass("fetch", text)
	}
	return checks
}
