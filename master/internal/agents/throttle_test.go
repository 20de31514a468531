package agents

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottleHoldsOnlyForTheMastersOwnWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		th.limit, th.patience = 1, time.Hour
		ctx, stop := context.WithCancel(t.Context())
		first, leave := th.Enter(ctx)
		var entered atomic.Int64
		for range 5 {
			go func() { th.Enter(ctx); entered.Add(1) }()
		}
		want := func(n int64, when string) {
			t.Helper()
			if synctest.Wait(); entered.Load() != n {
				t.Errorf("%d have entered %s, want %d", entered.Load(), when, n)
			}
		}
		want(0, "while the first is at work")
		leaveIfSlow(first)()
		time.Sleep(2 * grace)
		want(0, "after its agent has answered at once")
		leaveIfSlow(first)
		time.Sleep(grace)
		want(1, "while it waits for a slow agent")
		leave()
		want(1, "while the second is at work")
		time.Sleep(th.patience)
		want(2, "once the second is stuck")
		stop()
		want(5, "after the master has stopped")
	})
}
