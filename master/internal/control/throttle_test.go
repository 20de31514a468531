package control

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottleHoldsOnlyForTheMastersOwnWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		th.limit = 1
		ctx, stop := context.WithCancel(t.Context())
		first, leave := th.enter(ctx)
		var entered atomic.Int64
		for range 5 {
			go func() { th.enter(ctx); entered.Add(1) }()
		}
		want := func(n int64, when string) {
			t.Helper()
			if synctest.Wait(); entered.Load() != n {
				t.Errorf("%d have entered %s, want %d", entered.Load(), when, n)
			}
		}
		want(0, "while the first is at work")
		back, backAgain := standAside(first), standAside(first)
		want(1, "while it waits for two agents")
		back()
		backAgain()
		leave()
		want(1, "while the second is at work")
		time.Sleep(th.patience)
		want(2, "once the second is stuck")
		stop()
		want(5, "after the master has stopped")
	})
}
