package storage

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

// retentionLimit bounds the entries that a queue retains.
type retentionLimit struct {
	maxAge     time.Duration
	maxEntries int64
	maxBytes   int64
}

// retentionLimits omits the queues that retain their entries until they are removed explicitly.
var retentionLimits = map[QueueKind]retentionLimit{
	QueueSuccess:   {maxAge: 24 * time.Hour, maxEntries: 100_000, maxBytes: 256 << 20},
	QueueCancelled: {maxAge: 24 * time.Hour, maxEntries: 100_000, maxBytes: 256 << 20},
	QueueFallout:   {maxAge: week, maxEntries: 10_000, maxBytes: unlimited},
	QueueTaken:     {maxAge: 24 * time.Hour, maxEntries: unlimited, maxBytes: unlimited},
	QueueUnread:    {maxAge: week, maxEntries: unlimited, maxBytes: unlimited},
}

// evictableQueueKinds are the logs that are trimmed early when together they take over half of the tenant's quota.
var evictableQueueKinds = []QueueKind{QueueSuccess, QueueCancelled, QueueFallout}

const (
	week      = 7 * 24 * time.Hour
	unlimited = 1 << 50
)

// ApplyRetention trims the outcome queues in usage to their retention.
func (s *TenantStore) ApplyRetention(ctx context.Context, usage Usage) error {
	maxLogBytes := computeMaxLogBytes(usage.queues, s.quota.maxBytes.Load())
	candidates := usage.queues
	for {
		trims := listDueTrims(candidates, s.Now(), maxLogBytes)
		if len(trims) == 0 {
			return nil
		}
		s.MarkActive() // One trim may not be enough.
		trimmed := make([]queues.Queue, len(trims))
		for i := range trims {
			trimmed[i] = trims[i].Queue
			if err := commitTrim(ctx, s.driver, s.tenant, trims[i]); err != nil {
				return translateError(err)
			}
		}
		remaining, err := s.measure(ctx, trimmed...)
		if err != nil {
			return err
		}
		candidates = filterFarOverRetention(remaining.Queues, s.Now())
	}
}

func commitTrim(ctx context.Context, driver queues.Store, tenant string, trim queues.Trim) error {
	return driver.Commit(ctx, tenant, &queues.Commit{Trims: []queues.Trim{trim}, Draining: true})
}

// computeMaxLogBytes returns the largest size limit for one evictable log under which all of them together fit in
// half of quota. Smaller logs are unaffected, so eviction starts with the largest. A quota of 0 is no limit.
func computeMaxLogBytes(usages []queues.QueueUsage, quota int64) int64 {
	if quota == 0 {
		return unlimited
	}
	var sizes []int64
	for _, usage := range usages {
		if slices.Contains(evictableQueueKinds, parseQueueName(usage.Queue.Name).Kind) {
			sizes = append(sizes, usage.Bytes)
		}
	}
	slices.Sort(sizes)
	available := quota / 2
	for i, size := range sizes {
		if equalLimit := available / int64(len(sizes)-i); size > equalLimit {
			return max(equalLimit, 1)
		}
		available -= size
	}
	return unlimited
}

func listDueTrims(usages []queues.QueueUsage, now time.Time, maxLogBytes int64) (trims []queues.Trim) {
	for _, usage := range usages {
		kind := parseQueueName(usage.Queue.Name).Kind
		limit, ok := retentionLimits[kind]
		if slices.Contains(evictableQueueKinds, kind) {
			limit.maxBytes = min(limit.maxBytes, maxLogBytes)
		}
		if ok && limit.isExceededBy(usage, now) {
			trims = append(trims, queues.Trim{Queue: usage.Queue, MaxEntries: limit.maxEntries, MaxBytes: limit.maxBytes, AddedBefore: now.Add(-limit.maxAge)})
		}
	}
	return trims
}

// filterFarOverRetention returns the queues that need another trim immediately. A busy
// queue is always slightly over its retention, so trimming until it is not would never end.
func filterFarOverRetention(usages []queues.QueueUsage, now time.Time) (exceeding []queues.QueueUsage) {
	for _, usage := range usages {
		limit := retentionLimits[parseQueueName(usage.Queue.Name).Kind]
		tolerance := retentionLimit{maxAge: limit.maxAge + time.Minute, maxEntries: limit.maxEntries + queues.MaxTrimEntries, maxBytes: limit.maxBytes + limit.maxBytes/16}
		if tolerance.isExceededBy(usage, now) {
			exceeding = append(exceeding, usage)
		}
	}
	return exceeding
}

func (r retentionLimit) isExceededBy(usage queues.QueueUsage, now time.Time) bool {
	return usage.Entries > r.maxEntries || usage.Bytes > r.maxBytes || (usage.Entries > 0 && now.Sub(usage.Oldest) > r.maxAge)
}
