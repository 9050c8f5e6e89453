// Package metering keeps a tenant's hourly usage in the store.
//
// Each node process writes its own running totals, in one record for each hour and channel, and a reader
// sums the records. Writing a total twice changes nothing, so a commit whose result is unknown is simply repeated.
package metering

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// keyPrefix starts the key "usage/HOUR/WRITER/CHANNEL". CHANNEL is empty for the size of the whole tenant.
	keyPrefix  = "usage/"
	hourLayout = "2006010215"
	// flushDelay is how long usage accumulates in memory, and so how much of it a crash can lose.
	flushDelay = 10 * time.Second
	// maxRowsPerCommit keeps one flush from stalling the store.
	maxRowsPerCommit = 512
)

// totals is the value of a record. Its size is fixed, so rewriting it does not change the tenant's stored bytes.
type totals struct {
	Runs, Failures, CPUNanoseconds int64
	// StoredBytes was measured at MeasuredAt, in Unix milliseconds.
	StoredBytes, MeasuredAt int64
}

// add sums the counts, and keeps the later measurement.
func (t *totals) add(other totals) {
	t.Runs += other.Runs
	t.Failures += other.Failures
	t.CPUNanoseconds += other.CPUNanoseconds
	if other.MeasuredAt >= t.MeasuredAt {
		t.StoredBytes, t.MeasuredAt = other.StoredBytes, other.MeasuredAt
	}
}

// Counter holds what one channel has used on this node since the last flush. The zero value is ready to use.
type Counter struct {
	runs, failures, cpuNanoseconds atomic.Int64
	// isListed is true while the counter is in Recorder.changed.
	isListed atomic.Bool
}

type rowKey struct {
	hour    time.Time
	channel string
}

// Recorder writes one tenant's usage on this node to the store.
type Recorder struct {
	store *storage.TenantStore
	// dueAt is the time of the next flush, or nil if there is nothing to write.
	dueAt atomic.Pointer[time.Time]

	mu sync.Mutex
	// changed maps each counter that is not zero to the name of its channel.
	changed map[*Counter]string

	// flushLock guards the fields below it.
	flushLock *semaphore.Weighted
	// writerID distinguishes this recorder's records from those of other nodes and earlier processes.
	writerID string
	// rows holds the totals of hour, and those of earlier hours that are in unwritten.
	hour      time.Time
	rows      map[rowKey]totals
	unwritten map[rowKey]struct{}
	// storedBytes is the last measurement, by channel.
	storedBytes map[string]int64
}

// NewRecorder returns a recorder that writes to store when Flush is called.
func NewRecorder(store *storage.TenantStore) *Recorder {
	return &Recorder{
		store: store, changed: map[*Counter]string{}, flushLock: semaphore.NewWeighted(1),
		writerID: rand.Text()[:10], rows: map[rowKey]totals{}, unwritten: map[rowKey]struct{}{},
	}
}

// CountRun counts a run of channel that ended with status.
func (r *Recorder) CountRun(channel string, counter *Counter, status abi.Status) {
	counter.runs.Add(1)
	if status != abi.StatusOK && status != abi.StatusCancelled {
		counter.failures.Add(1)
	}
	r.markChanged(channel, counter)
}

// AddCPUTime charges cpuTime to channel.
func (r *Recorder) AddCPUTime(channel string, counter *Counter, cpuTime time.Duration) {
	counter.cpuNanoseconds.Add(int64(cpuTime))
	r.markChanged(channel, counter)
}

// markChanged takes a lock only for a counter's first change after a flush.
func (r *Recorder) markChanged(channel string, counter *Counter) {
	if counter.isListed.Load() || counter.isListed.Swap(true) {
		return
	}
	r.mu.Lock()
	r.changed[counter] = channel
	r.mu.Unlock()
	r.ScheduleFlush()
}

// ScheduleFlush makes a flush due after flushDelay, unless one is scheduled. Call it when the tenant's stored bytes may have changed.
func (r *Recorder) ScheduleFlush() {
	if r.dueAt.Load() == nil {
		r.dueAt.CompareAndSwap(nil, new(time.Now().Add(flushDelay)))
	}
}

// IsFlushDue reports whether the scheduled time of a flush has passed.
func (r *Recorder) IsFlushDue() bool {
	dueAt := r.dueAt.Load()
	return dueAt != nil && time.Now().After(*dueAt)
}

// Flush writes what has changed, if a flush is scheduled. After an error, it schedules another and loses nothing.
func (r *Recorder) Flush(ctx context.Context) error {
	if err := r.flushLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.flushLock.Release(1)
	if r.dueAt.Swap(nil) == nil {
		return nil
	}
	// The hour never moves backwards, since the totals of an earlier hour have been discarded.
	now := r.store.Now()
	if hour := now.UTC().Truncate(time.Hour); hour.After(r.hour) {
		r.hour = hour
	}
	r.collectCounters()
	err := r.measureStoredBytes(ctx, now)
	for err == nil && len(r.unwritten) > 0 {
		err = r.writeRows(ctx)
	}
	if err != nil {
		r.ScheduleFlush()
		return err
	}
	maps.DeleteFunc(r.rows, func(key rowKey, _ totals) bool { return key.hour.Before(r.hour) })
	return nil
}

func (r *Recorder) addToRow(channel string, change totals) {
	key := rowKey{r.hour, channel}
	row := r.rows[key]
	row.add(change)
	r.rows[key], r.unwritten[key] = row, struct{}{}
}

func (r *Recorder) collectCounters() {
	r.mu.Lock()
	changed := r.changed
	r.changed = map[*Counter]string{}
	r.mu.Unlock()
	for counter, channel := range changed {
		// Clear the flag first, so that a concurrent run is either collected now or lists the counter again.
		counter.isListed.Store(false)
		r.addToRow(channel, totals{Failures: counter.failures.Swap(0), Runs: counter.runs.Swap(0), CPUNanoseconds: counter.cpuNanoseconds.Swap(0)})
	}
}

// measureStoredBytes sets the size of each channel that has run or changed size, and that of the tenant if any has.
func (r *Recorder) measureStoredBytes(ctx context.Context, now time.Time) error {
	sizes, err := r.store.MeasureChannelBytes(ctx)
	if err != nil {
		return err
	}
	for _, measurement := range []map[string]int64{sizes, r.storedBytes} {
		for channel := range measurement {
			if sizes[channel] != r.storedBytes[channel] {
				r.addToRow(channel, totals{})
			}
		}
	}
	if len(r.unwritten) > 0 {
		r.addToRow("", totals{})
	}
	for key := range r.unwritten {
		row := r.rows[key]
		row.add(totals{StoredBytes: sizes[key.channel], MeasuredAt: now.UnixMilli()})
		r.rows[key] = row
	}
	r.storedBytes = sizes
	return nil
}

// writeRows commits up to maxRowsPerCommit of the unwritten rows.
func (r *Recorder) writeRows(ctx context.Context) error {
	var batch storage.Batch
	var keys []rowKey
	for key := range r.unwritten {
		if len(keys) == maxRowsPerCommit {
			break
		}
		keys = append(keys, key)
		value, _ := binary.Append(nil, binary.BigEndian, r.rows[key]) // totals has a fixed size.
		batch.SetRecord(keyPrefix+key.hour.Format(hourLayout)+"/"+r.writerID+"/"+key.channel, value, key.hour.Add(time.Hour+model.UsageRetention))
	}
	if err := r.store.Commit(ctx, &batch); err != nil {
		return err
	}
	for _, key := range keys {
		delete(r.unwritten, key)
	}
	return nil
}
