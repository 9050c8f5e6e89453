package budget

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAfterPressureFiresPastHalfOfEitherLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := New(1000)
		own, other := node.NewShare(), node.NewShare()
		own.SetLimit(100)
		other.SetLimit(600)
		for _, step := range []struct {
			share       *Budget
			bytes       int64
			expectsCall bool
		}{{own, 50, false}, {own, 1, true}, {other, 400, false}, {other, 50, true}} {
			var isCalled atomic.Bool
			stop := own.AfterPressure(func() { isCalled.Store(true) })
			if err := step.share.TryAcquire(step.bytes); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			stop()
			if isCalled.Load() != step.expectsCall {
				t.Errorf("with %d bytes in use, called = %t, expected %t", node.Used(), isCalled.Load(), step.expectsCall)
			}
		}
	})
}
