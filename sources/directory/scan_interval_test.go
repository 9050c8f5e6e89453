package directory

import (
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
)

func TestScanIntervalFollowsMinAge(t *testing.T) {
	for minAge, expected := range map[time.Duration]time.Duration{
		0: maxScanInterval, time.Nanosecond: minScanInterval, 100 * time.Millisecond: 50 * time.Millisecond, time.Hour: maxScanInterval,
	} {
		s := source{MinAge: runtime.Duration(minAge)}
		if got := s.getScanInterval(); got != expected {
			t.Errorf("minAge %s: got the interval %s, expected %s", minAge, got, expected)
		}
	}
}
