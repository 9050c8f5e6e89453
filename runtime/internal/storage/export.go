package storage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// BackupItem is an entry or a record, in a form that is independent of the driver.
// Backups encode it with gob, so its fields must not be renamed.
type BackupItem struct {
	Tenant string
	// Queue is empty for a record, which uses only Key, Body and Time.
	Queue string
	ID    [16]byte
	Key   string
	// Note is the entry's metadata. Neither field includes its checksum.
	Body, Note []byte
	Priority   uint8
	Attached   int64
	// Time is a record's expiry or an entry's NotBefore. Added is when the entry was put in its queue.
	Time, Added time.Time
}

const (
	// backupPageSize is the maximum number of entries in one read of an export, and of items in one commit of an import.
	backupPageSize = 1000
	// importCommitBytes is the size at which an import starts a new commit.
	importCommitBytes = 4 << 20
	// exportRecordPageSize is small because each record can be as large as chunkSize.
	exportRecordPageSize = 64
)

// ExportItems calls visit for every entry and record of the tenant, and fails on any damage.
// Entries with the same ordering key are visited in their queue order.
func (s *TenantStore) ExportItems(ctx context.Context, visit func(*BackupItem) error) error {
	return s.ExportReadableItems(ctx, visit, func(damage error) error {
		if IsConflict(damage) {
			return damage
		}
		return model.ErrDamaged.Errorf("tenant %q: %w; copy the rest with `sluice store check --salvage FILE`", s.tenant, damage)
	})
}

// ExportReadableItems is ExportItems, except that it reports each damaged item to onDamage, and continues if that returns nil.
func (s *TenantStore) ExportReadableItems(ctx context.Context, visit func(*BackupItem) error, onDamage func(error) error) error {
	usage, err := s.measure(ctx)
	if err != nil {
		return err
	}
	for _, queue := range usage.Queues {
		if err := s.exportQueue(ctx, queue, visit, onDamage); err != nil {
			return err
		}
	}
	for record, err := range s.scanRecords(ctx, "", exportRecordPageSize) {
		if IsDamaged(err) {
			err = onDamage(fmt.Errorf("record %q: %w", record.Key, errChecksumMismatch))
		} else if err == nil {
			err = visit(&BackupItem{Tenant: s.tenant, Key: record.Key, Body: record.Value, Time: record.Expires})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *TenantStore) exportQueue(ctx context.Context, usage queues.QueueUsage, visit func(*BackupItem) error, onDamage func(error) error) error {
	var listedCount int64
	request := queues.BrowseRequest{Queue: usage.Queue, Limit: backupPageSize}
	for hasMore := true; hasMore; hasMore = request.Cursor != "" {
		page, err := s.driver.Browse(ctx, s.tenant, request)
		if err != nil {
			return translateError(err)
		}
		for _, entry := range page.Entries {
			content, metadata, bodyErr, metadataErr := verifyEntry(&entry)
			if bodyErr == nil {
				// If the whole checksum header is damaged, the body looks like format 1, and only decoding detects it.
				bodyErr = new(body).decode(content)
			}
			if damage := cmp.Or(bodyErr, metadataErr); damage != nil {
				err = onDamage(fmt.Errorf("queue %q, entry %s: %w", entry.Queue.Name, entry.ID, damage))
			} else {
				err = visit(&BackupItem{
					Tenant: s.tenant, Queue: entry.Queue.Name, ID: entry.ID, Key: entry.Key, Body: content, Note: metadata,
					Priority: entry.Priority, Attached: entry.AttachedBytes, Time: entry.NotBefore, Added: entry.Added,
				})
			}
			if err != nil {
				return err
			}
		}
		listedCount += int64(len(page.Entries))
		request.Cursor = page.Next
	}
	if listedCount != usage.Entries {
		return onDamage(fmt.Errorf("the queue %q counts %d entries, and listed %d: it is damaged, or there was a %w", usage.Queue.Name, usage.Entries, listedCount, &ConflictError{}))
	}
	return nil
}

// ImportItem adds an exported item to the batch, and reports whether the batch is large enough to commit.
func (b *Batch) ImportItem(item *BackupItem) (isFull bool) {
	if item.Queue == "" {
		b.SetRecord(item.Key, item.Body, item.Time)
	} else {
		queue := parseQueueName(item.Queue)
		var decoded body
		_ = decoded.decode(item.Body) // A damaged body gets no tags, and is reported when it is read.
		encoded := encoder(item.Body)
		if queue.Kind != QueueWork {
			encoded.writeTime(fieldOriginalAdded, item.Added)
		}
		b.commit.Puts = append(b.commit.Puts, queues.Item{
			ID: item.ID, Queue: queue.toQueue(), Body: addChecksum(item.ID[:], encoded), Metadata: addMetadataChecksum(item.ID, item.Note),
			Key: item.Key, Priority: item.Priority, NotBefore: item.Time, AttachedBytes: item.Attached, Tags: decoded.Envelope.appendTags(nil, queue.Channel),
		})
	}
	return len(b.commit.Puts)+len(b.commit.Sets) >= backupPageSize || b.Size() >= importCommitBytes
}
