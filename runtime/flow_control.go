package runtime

import "github.com/sluice/sluice/runtime/model"

type (
	// RateLimit is the part of Settings that allows Limit starts in any Period, over all nodes, for each value of the register Key.
	RateLimit = model.RateLimit
	// ConcurrencyLimit is the part of Settings that allows Limit runs at once, over all nodes, for each value of the register Key.
	ConcurrencyLimit = model.ConcurrencyLimit
	// Limited is the part of Status that says why flow control keeps a queued message from starting.
	Limited = model.Limited
	// LimitReason is the type of Limited.Reason.
	LimitReason = model.LimitReason
	// Overlap is the type of Schedule.Overlap.
	Overlap = model.Overlap
)

// The values of LimitReason.
const (
	LimitedByRate        = model.LimitedByRate
	LimitedByConcurrency = model.LimitedByConcurrency
	LimitedByThrottle    = model.LimitedByThrottle
)

// The values of Overlap: while the previous message is unfinished, a tick emits regardless, emits nothing, or emits behind it.
const (
	OverlapAllow = model.OverlapAllow
	OverlapSkip  = model.OverlapSkip
	OverlapQueue = model.OverlapQueue
)

// ErrLimited is a call that a rate limit, a concurrency limit or a throttle has denied. Its *Error has RetryAfter.
const ErrLimited = model.ErrLimited
