// Package testwait polls for a condition that a test cannot receive as a signal.
package testwait

import (
	"testing"
	"time"
)

const (
	timeout      = 2 * time.Minute
	pollInterval = time.Millisecond
)

// Until polls isSatisfied until it returns true. At the timeout, it fails t with an error that names condition.
func Until(t testing.TB, condition string, isSatisfied func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !isSatisfied(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("timeout while waiting until %s", condition)
		}
	}
}
