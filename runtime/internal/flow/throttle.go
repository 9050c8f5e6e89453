package flow

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// throttlePrefix, followed by a channel's name, is the key of a record that expires when the channel's throttle ends.
	// Followed by "NAME/END", in Unix milliseconds, it is the topic that announces the throttle. An END of 0 clears it.
	throttlePrefix = "throttle/"

	defaultThrottleDelay = time.Second
	minThrottleDelay     = 100 * time.Millisecond
	maxThrottleDelay     = time.Hour
)

// GetThrottleKey returns the key of the record that expires when the throttle of channel ends.
func GetThrottleKey(channel string) string { return throttlePrefix + channel }

// ClampThrottleDelay returns the delay that applies when a processor asks for requested, which may be zero.
func ClampThrottleDelay(requested time.Duration) time.Duration {
	return min(max(cmp.Or(requested, defaultThrottleDelay), minThrottleDelay), maxThrottleDelay)
}

// GetThrottleEnd returns when the throttle of channel ends, or the zero time if it is not throttled. l may be nil.
func (l *Limiter) GetThrottleEnd(channel string) time.Time {
	if l == nil {
		return time.Time{}
	}
	if ends := l.throttleEnds.Load(); ends != nil {
		if end, ok := (*ends)[channel]; ok && end.After(l.store.Now()) {
			return end
		}
	}
	return time.Time{}
}

func (l *Limiter) checkThrottle(channel string) error {
	if end := l.GetThrottleEnd(channel); !end.IsZero() {
		return &LimitError{Channel: channel, Reason: model.LimitedByThrottle, RetryAfter: end.Sub(l.store.Now())}
	}
	return nil
}

// Throttle keeps channel from starting, on every node, for delay. It never shortens a throttle.
func (l *Limiter) Throttle(ctx context.Context, channel string, delay time.Duration) error {
	end := l.store.Now().Add(delay + time.Millisecond - 1).Truncate(time.Millisecond)
	if !l.setThrottleEnd(channel, end) {
		return nil
	}
	// Of the runs that are throttled together, only the one with the latest end must store it.
	for l.GetThrottleEnd(channel).Equal(end) {
		stored, err := l.store.GetRecord(ctx, GetThrottleKey(channel))
		if err := storage.IgnoreDamage(err); err != nil || !stored.Expires.Before(end) {
			return err
		}
		batch := newThrottleBatch(channel, end.UnixMilli())
		batch.ExpectVersion(GetThrottleKey(channel), stored.Version)
		batch.SetRecord(GetThrottleKey(channel), []byte{1}, end)
		if err := l.store.Commit(ctx, batch); !storage.IsConflict(err) {
			return err
		}
	}
	return nil
}

// ClearThrottle ends the throttle of channel, if it has one, on every node.
func (l *Limiter) ClearThrottle(ctx context.Context, channel string) error {
	if l.GetThrottleEnd(channel).IsZero() {
		return nil
	}
	batch := newThrottleBatch(channel, 0)
	batch.DeleteRecord(GetThrottleKey(channel))
	if err := l.store.Commit(ctx, batch); err != nil {
		return err
	}
	return l.WakeTasks(ctx, channel)
}

func newThrottleBatch(channel string, endMilliseconds int64) *storage.Batch {
	batch := new(storage.Batch)
	batch.MarkDraining()
	batch.PublishTopic(throttlePrefix + channel + "/" + strconv.FormatInt(endMilliseconds, 10))
	return batch
}

// ParseThrottleTopic returns the channel whose throttle topic changes, and its end, which is zero if it was cleared.
func ParseThrottleTopic(topic string) (channel string, end time.Time, ok bool) {
	rest, ok := strings.CutPrefix(topic, throttlePrefix)
	if !ok {
		return "", end, false
	}
	channel, endText, _ := strings.Cut(rest, "/")
	if milliseconds, _ := strconv.ParseInt(endText, 10, 64); milliseconds > 0 {
		end = time.UnixMilli(milliseconds)
	}
	return channel, end, true
}

func (l *Limiter) handleWakeup(queue storage.QueueRef, topic string) {
	if channel, end, ok := ParseThrottleTopic(topic); ok {
		l.setThrottleEnd(channel, end)
	} else if topic == "" && queue == (storage.QueueRef{}) {
		l.areThrottlesStale.Store(true)
	}
}

// setThrottleEnd extends this node's throttle of channel to end, or clears it if end is zero. It reports whether that changed anything.
func (l *Limiter) setThrottleEnd(channel string, end time.Time) (isChanged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ends, now := map[string]time.Time{}, l.store.Now()
	if current := l.throttleEnds.Load(); current != nil {
		if !end.IsZero() && !end.After((*current)[channel]) {
			return false
		}
		maps.Copy(ends, *current)
	}
	ends[channel] = end
	maps.DeleteFunc(ends, func(_ string, end time.Time) bool { return !end.After(now) })
	l.throttleEnds.Store(&ends)
	return true
}

// RefreshThrottles reads the stored throttles, if this node may have missed the announcement of one.
func (l *Limiter) RefreshThrottles(ctx context.Context) error {
	if !l.areThrottlesStale.Swap(false) {
		return nil
	}
	for record, err := range l.store.ScanRecords(ctx, throttlePrefix) {
		if storage.IgnoreDamage(err) != nil {
			l.areThrottlesStale.Store(true)
			return err
		}
		l.setThrottleEnd(strings.TrimPrefix(record.Key, throttlePrefix), record.Expires)
	}
	return nil
}
