package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/states"
)

func TestTheGuardLooksAgainAtTheFirstThingThatIsDue(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		status            apply.SessionStatus
		failed, deadlines bool
		want              time.Duration
	}{
		"nothing":                      {want: time.Hour},
		"an expiry":                    {status: apply.SessionStatus{Next: now.Add(time.Minute)}, want: time.Minute},
		"the end of a hold before it":  {status: apply.SessionStatus{Next: now.Add(time.Minute), Resumes: now.Add(time.Second)}, want: time.Second},
		"access that is overdue":       {status: apply.SessionStatus{Overdue: []string{"kim"}, Next: now.Add(time.Minute)}, want: firstRetry / 2},
		"no server":                    {failed: true, want: time.Hour},
		"no server, and a lock stands": {failed: true, deadlines: true, want: recheckInterval},
	} {
		s := newSchedule(time.Hour)
		if got := s.after(c.status, c.failed, c.deadlines, now).Sub(now); got != c.want {
			t.Errorf("%s: it waits %s, want %s", name, got, c.want)
		}
	}
}

func TestDatabasesThatHangOrFailKeepNoOthersGrantFromEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu    sync.Mutex
			tries = map[string]int{}
		)
		ender := newGrantRevoker(time.Minute, func(ctx context.Context, database string) (states.Result, error) {
			mu.Lock()
			tries[database]++
			first := tries[database] == 1
			mu.Unlock()
			switch {
			case database == "flaky" && first:
				return states.Result{}, errors.New("it is starting")
			case database != "flaky" && database != "well":
				<-ctx.Done()
			}
			return states.Result{}, nil
		})
		go ender.run(t.Context())
		for i := range 2 * parallelRevocations {
			ender.add([]string{fmt.Sprint("hung", i)})
		}
		synctest.Wait()
		ender.add([]string{"well", "flaky", "hung0"})
		<-time.After(time.Second)
		mu.Lock()
		defer mu.Unlock()
		if tries["well"] != 1 || tries["flaky"] != 2 || tries["hung0"] != 1 {
			t.Errorf("after a second of the fake clock, the tries are %v", tries)
		}
	})
}
