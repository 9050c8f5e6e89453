package storage

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

const statePrefix = "state/"

// ErrStateConflict matches every conflict between state transactions.
var ErrStateConflict = model.ErrBusy.Errorf("state conflict")

// StateKey returns the key of the record that holds one key of a channel's state.
func StateKey(channel, key string) string { return statePrefix + channel + "/" + key }

// StateChange is a write to one state key, or its deletion.
type StateChange struct {
	Value   []byte
	Expires time.Time
	Deleted bool
}

// SetStateChange replaces any earlier change that the batch has for the record.
func (b *Batch) SetStateChange(recordKey string, change StateChange) {
	if b.stateChanges == nil {
		b.stateChanges = map[string]StateChange{}
	}
	b.stateChanges[recordKey] = change
}

// GetStateChange returns the change that the batch has for the record. b may be nil.
func (b *Batch) GetStateChange(recordKey string) (change StateChange, ok bool) {
	if b != nil {
		change, ok = b.stateChanges[recordKey]
	}
	return change, ok
}

// flushStateChanges moves b.stateChanges to b.commit. They are kept apart until then,
// because a commit applies all deletions before all writes, whatever the order of the calls.
func (b *Batch) flushStateChanges() {
	for recordKey, change := range b.stateChanges {
		if change.Deleted {
			b.DeleteRecord(recordKey)
		} else {
			b.SetRecord(recordKey, change.Value, change.Expires)
		}
	}
	b.stateChanges = nil
}

// ListState returns one page of a channel's keys that start with prefix, in order. The page ends early at about queues.MaxPageBytes.
func (s *TenantStore) ListState(ctx context.Context, channel, prefix string, options model.PageOptions) (page model.Page[model.StateItem], err error) {
	limit, err := options.Size()
	if err != nil {
		return page, err
	}
	after, err := base64.RawURLEncoding.DecodeString(options.Cursor)
	if err != nil {
		return page, translateError(queues.ErrBadCursor)
	}
	resize, err := ReservePage(ctx)
	if err != nil {
		return page, err
	}
	var pageBytes int64
	defer func() { resize(pageBytes) }()
	scan := queues.ScanRequest{Prefix: StateKey(channel, prefix), After: string(after)}
	for {
		// A scan is limited only by count, so request only as many values as fit at the maximum size.
		scan.Limit = min(limit-len(page.Items), int((queues.MaxPageBytes-pageBytes)/int64(model.MaxStateBytes)))
		if scan.Limit <= 0 {
			page.Next = base64.RawURLEncoding.EncodeToString([]byte(scan.After))
			return page, nil
		}
		records, err := s.driver.Scan(ctx, s.tenant, scan)
		for _, record := range records {
			page.Items = append(page.Items, model.StateItem{Key: strings.TrimPrefix(record.Key, StateKey(channel, "")), Value: record.Value, Expires: record.Expires})
			scan.After = record.Key
			pageBytes += int64(len(record.Value))
		}
		if err != nil || len(records) < scan.Limit {
			return page, translateError(err)
		}
	}
}
