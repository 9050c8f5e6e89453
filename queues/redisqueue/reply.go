package redisqueue

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/sluice/sluice/queues"
)

// reply is an array that a Lua function returned. The function's header comment documents its layout.
type reply []any

func (r reply) getInt(i int) int64     { return r[i].(int64) }
func (r reply) getString(i int) string { return r[i].(string) }
func (r reply) getArray(i int) reply   { return r[i].([]any) }

// getBytes does not copy, since callers may not modify what a store returns.
func (r reply) getBytes(i int) []byte {
	text := r.getString(i)
	if text == "" {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// getDelay reads milliseconds, where -1 is never.
func (r reply) getDelay(i int) time.Duration {
	millis := r.getInt(i)
	if millis < 0 {
		return queues.NeverPoll
	}
	const maxDelay = 100 * 365 * 24 * time.Hour
	return time.Duration(min(millis, maxDelay.Milliseconds())) * time.Millisecond
}

// maxTimestamp is the largest time below NEVER in lua/state.lua.
const maxTimestamp = 1<<47 - 1

// toMillis returns 0 only for the zero time.
func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return min(max(t.UnixMilli(), 1), maxTimestamp)
}

func fromMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func readInt64(packed []byte, at int) int64 { return int64(binary.BigEndian.Uint64(packed[at:])) }

// Field offsets in a queue's usage, which lua/measure.lua encodes.
const (
	usageEntries = 8 * iota
	usageLeased
	usageDelayed
	usageBytes
	usageOldest
	usageName
)

func decodeQueueUsage(result reply, i int) queues.QueueUsage {
	packed := result.getBytes(i)
	return queues.QueueUsage{
		Queue:   parseQueueName(result.getString(i)[usageName:]),
		Entries: readInt64(packed, usageEntries),
		Leased:  readInt64(packed, usageLeased),
		Delayed: readInt64(packed, usageDelayed),
		Bytes:   readInt64(packed, usageBytes),
		Oldest:  fromMillis(readInt64(packed, usageOldest)),
	}
}

// Field offsets in a row's header, which lua/rows.lua encodes.
const (
	rowLastSlot  = 16
	rowPriority  = 17
	rowAdded     = 18
	rowNotBefore = 26
	rowAttached  = 34
	rowOffsets   = 42
)

// A row's elements, after its header.
const (
	rowBodies = iota + 1
	rowKey
	rowMetadata
	rowBodiesKey
)

// getBodyRange returns the byte range of the row's bodies within its segment.
func getBodyRange(row reply) (from, to int64) {
	offsets := row.getBytes(0)[rowOffsets:]
	return int64(binary.BigEndian.Uint32(offsets)), int64(binary.BigEndian.Uint32(offsets[len(offsets)-4:]))
}

// decodeEntries decodes rows, which are runs of entries.
func decodeEntries(queue queues.Queue, rows reply) []queues.Entry {
	if len(rows) == 0 {
		return nil
	}
	count := 0
	for i := range rows {
		count += countRowEntries(rows.getArray(i))
	}
	entries := make([]queues.Entry, 0, count)
	for i := range rows {
		entries = appendRow(entries, queue, rows.getArray(i))
	}
	return entries
}

func countRowEntries(row reply) int {
	header := row.getString(0)
	return int(header[rowLastSlot]-header[rowLastSlot-1]) + 1
}

func appendRow(entries []queues.Entry, queue queues.Queue, row reply) []queues.Entry {
	header, bodies := row.getBytes(0), row.getBytes(rowBodies)
	offset := func(i int) uint32 { return binary.BigEndian.Uint32(header[rowOffsets+4*i:]) }
	entry := queues.Entry{
		ID:            queues.ID(header),
		Queue:         queue,
		Key:           row.getString(rowKey),
		Metadata:      row.getBytes(rowMetadata),
		Priority:      header[rowPriority],
		NotBefore:     fromMillis(readInt64(header, rowNotBefore)),
		AttachedBytes: readInt64(header, rowAttached),
		Added:         fromMillis(readInt64(header, rowAdded)),
	}
	for i := range countRowEntries(row) {
		from, to := offset(i)-offset(0), offset(i+1)-offset(0)
		entry.Body = bodies[from:to:to]
		entries = append(entries, entry)
		entry.ID[slotByte]++
	}
	return entries
}
