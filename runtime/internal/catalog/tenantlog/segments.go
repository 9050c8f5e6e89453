package tenantlog

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// headKey is the key of the head record, and the topic on which appends are published.
	headKey = "log/head"
	// segmentPrefix is followed by the number of a segment's first line.
	segmentPrefix = "log/"

	retention       = 24 * time.Hour
	maxSegmentCount = 512
	maxStoredBytes  = 1 << 20
	// quotaDivisor limits the log to this fraction of the tenant's quota, so that logging cannot cause messages to be rejected.
	quotaDivisor = 16
)

// head is the index of the stored log.
type head struct {
	// Origin is the number of the first line ever written. It comes from the clock, so a log that
	// starts again after it has expired has higher numbers than any earlier cursor.
	Origin int64 `json:"origin"`
	// First is the number of the first line of Segments.
	First    int64         `json:"first"`
	Segments []segmentSize `json:"segments"`

	version uint64
}

type segmentSize struct {
	Lines int64 `json:"n"`
	Bytes int64 `json:"b"`
}

// getEnd returns the number of the next line.
func (h *head) getEnd() int64 {
	end := h.First
	for _, segment := range h.Segments {
		end += segment.Lines
	}
	return end
}

func formatSegmentKey(firstLine int64) string {
	return segmentPrefix + strconv.FormatInt(firstLine, 10)
}

// readHead returns an empty head if the record is absent or damaged. The segments of a damaged one expire.
func (l *Log) readHead(ctx context.Context) (head, error) {
	record, err := l.store.GetRecord(ctx, headKey)
	var current head
	if jsoncodec.Unmarshal(record.Value, &current) != nil {
		current = head{}
	}
	current.version = record.Version
	return current, storage.IgnoreDamage(err)
}

// appendEntries stores entries as a segment, and deletes the oldest segments that exceed the log's size.
func (l *Log) appendEntries(ctx context.Context, current head, entries []model.LogEntry) error {
	maxBytes := int64(maxStoredBytes)
	if quota := l.store.GetQuota(); quota > 0 {
		maxBytes = min(maxBytes, quota/quotaDivisor)
	}
	// The lines that do not fit still get numbers, so that a reader can count them.
	kept := entries
	segment, err := jsoncodec.Marshal(kept)
	for err == nil && int64(len(segment)) > maxBytes && len(kept) > 1 {
		kept = kept[len(kept)/2:]
		segment, err = jsoncodec.Marshal(kept)
	}
	for err == nil {
		now := l.store.Now()
		if current.Origin == 0 {
			current.Origin, current.First = now.UnixMicro(), now.UnixMicro()
		}
		if len(kept) < len(entries) {
			current.Segments = append(current.Segments, segmentSize{Lines: int64(len(entries) - len(kept))})
		}
		var batch storage.Batch
		batch.SetRecord(formatSegmentKey(current.getEnd()), segment, now.Add(retention))
		current.Segments = append(current.Segments, segmentSize{int64(len(kept)), int64(len(segment))})
		current.trim(&batch, maxBytes)
		encodedHead, _ := jsoncodec.Marshal(current) // It holds only integers.
		batch.SetRecord(headKey, encodedHead, now.Add(retention))
		batch.ExpectVersion(headKey, current.version)
		batch.PublishTopic(headKey)
		if err := l.store.Commit(ctx, &batch); !storage.IsConflict(err) {
			return err
		}
		current, err = l.readHead(ctx)
	}
	return err
}

// trim removes the oldest segments, but never the newest, while there are too many or they exceed maxBytes.
func (h *head) trim(batch *storage.Batch, maxBytes int64) {
	var totalBytes int64
	for _, segment := range h.Segments {
		totalBytes += segment.Bytes
	}
	for len(h.Segments) > maxSegmentCount || (totalBytes > maxBytes && len(h.Segments) > 1) {
		batch.DeleteRecord(formatSegmentKey(h.First))
		h.First += h.Segments[0].Lines
		totalBytes -= h.Segments[0].Bytes
		h.Segments = slices.Delete(h.Segments, 0, 1)
	}
}
