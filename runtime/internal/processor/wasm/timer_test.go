package wasm

import (
	"math/rand/v2"
	"testing"
	"time"
)

// The model is a runtime that reads the clock to start a timer and several more times before it sleeps.
func TestTimerHistoryRecoversTheRequestedDuration(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, period := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 999 * time.Millisecond, time.Second, time.Hour} {
		for _, isTicker := range []bool{false, true} {
			var history timerHistory
			now := int64(1_700_000_000e9)
			readClock := func() int64 {
				now += 1 + random.Int64N(int64(10*time.Millisecond))
				history.addReading(now)
				return now
			}
			var deadline int64
			for round := range 100 {
				if !isTicker || round == 0 {
					deadline = readClock()
				}
				deadline += int64(period)
				for range 1 + random.IntN(8) {
					readClock()
				}
				got := history.recoverDuration(time.Duration(deadline - now))
				if got < period || (period < time.Second && got >= time.Second) {
					t.Fatalf("ticker %t, round %d: got the duration %s for a period of %s", isTicker, round, got, period)
				}
				now = deadline
			}
		}
	}
}
