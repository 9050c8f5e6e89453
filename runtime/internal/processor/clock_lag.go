package processor

import "time"

// ClockLagReporter is a Host that holds Now back after a late resume, so that a guest receives old results before its overdue timers fire.
type ClockLagReporter interface {
	// GetClockLag returns how far the last value of Now was behind the current time. Call it directly after Now.
	GetClockLag() time.Duration
}
