package model

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/fieldpath"
)

// RateLimit bounds how often a channel starts, over all nodes. The zero value is no limit.
type RateLimit struct {
	// Limit is the maximum number of starts in any Period. They are spread evenly.
	Limit int `json:"limit,omitzero" range:"1 to 1000000000"`
	// Period defaults to 1 s.
	Period Duration `json:"period,omitzero" range:"100ms to 8760h"`
	// Key, if set, names a register. Each of its values has its own limit.
	Key string `json:"key,omitzero"`
}

// ConcurrencyLimit bounds a channel's concurrent runs, over all nodes. The zero value is no limit.
type ConcurrencyLimit struct {
	Limit int `json:"limit,omitzero" range:"1 to 10000"`
	// Key, if set, names a register. Each of its values has its own limit.
	Key string `json:"key,omitzero"`
}

const (
	maxRateLimit  = 1_000_000_000
	minRatePeriod = Duration(100 * time.Millisecond)
	maxRatePeriod = Duration(365 * 24 * time.Hour)
)

// HasFlowLimit reports whether RateLimit or ConcurrencyLimit is set.
func (s *Settings) HasFlowLimit() bool { return s.RateLimit.Limit > 0 || s.ConcurrencyLimit.Limit > 0 }

func (l RateLimit) check() error {
	if l == (RateLimit{}) {
		return nil
	}
	return cmp.Or(
		checkFieldRange("rateLimit.limit", l.Limit, 1, maxRateLimit),
		checkFieldRange("rateLimit.period", l.Period, minRatePeriod, maxRatePeriod),
		checkLimitKey("rateLimit.key", l.Key),
	)
}

func (l ConcurrencyLimit) check() error {
	if l == (ConcurrencyLimit{}) {
		return nil
	}
	return cmp.Or(checkFieldRange("concurrencyLimit.limit", l.Limit, 1, maxConcurrency), checkLimitKey("concurrencyLimit.key", l.Key))
}

// checkLimitKey returns an error unless key, the setting at path, is empty or names a register that a message can have.
func checkLimitKey(path, key string) error {
	if key == "" {
		return nil
	}
	if abi.CheckRegister(key, "") != nil || abi.Namespace(key) == abi.NamespaceReturn {
		return fieldpath.Wrap(path, ErrInvalid.Errorf(`%s is %.64q: name a register that senders set, such as "customer.id"`, path, key))
	}
	return nil
}

// LimitReason is the part of flow control that keeps a message from starting.
type LimitReason string

// The values of LimitReason.
const (
	LimitedByRate        LimitReason = "rateLimit"
	LimitedByConcurrency LimitReason = "concurrencyLimit"
	LimitedByThrottle    LimitReason = "throttle"
)

// Limited says why flow control keeps a queued message from starting.
type Limited struct {
	// Reason is "rateLimit", "concurrencyLimit" or "throttle".
	Reason LimitReason `json:"reason"`
	// Since is when the message reached the limit, or its first throttled run ended.
	Since time.Time `json:"since,omitzero"`
	// Until is when the throttle ends.
	Until time.Time `json:"until,omitzero"`
	// Throttles is the number of the message's own runs that were throttled.
	Throttles int `json:"throttles,omitzero"`
}

// Overlap says what a schedule's tick does while the message of an earlier tick is unfinished.
type Overlap string

// The values of Overlap.
const (
	// OverlapAllow emits a message that may run beside the earlier one.
	OverlapAllow Overlap = "allow"
	// OverlapSkip emits nothing.
	OverlapSkip Overlap = "skip"
	// OverlapQueue emits a message that starts after the earlier one has finished.
	OverlapQueue Overlap = "queue"
)

// Check returns ErrInvalid unless o is empty or one of the values of Overlap.
func (o Overlap) Check() error {
	if o != "" && o != OverlapAllow && o != OverlapSkip && o != OverlapQueue {
		return fieldpath.Wrap("overlap", ErrInvalid.Errorf(`overlap is %.64q: use "allow", "skip" or "queue"`, o))
	}
	return nil
}
