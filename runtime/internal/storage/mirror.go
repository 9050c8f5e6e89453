package storage

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// maxHeadChanges is how many changes a node may be behind before it has to read every mirrored record.
const maxHeadChanges = 32

// Revision is the version of a Mirror's head record.
type Revision uint64

// mirrorHead is the value of the record that every change to a mirrored record rewrites.
type mirrorHead struct {
	// Changes lists the latest changes, oldest first.
	Changes []mirrorChange `json:"changes"`
}

type mirrorChange struct {
	// Base is the revision that the change replaced.
	Base Revision `json:"base"`
	Keys []string `json:"keys"`
}

// MirrorConfig describes the records that a Mirror copies.
type MirrorConfig struct {
	// HeadKey is the key of the head record, and the topic that each change publishes.
	HeadKey  string
	Prefixes []string
	// Apply updates the node's copy with one record, whose Version is 0 if it was deleted. Calls are never concurrent.
	Apply func(Record) error
}

// Mirror keeps a node's copy of a set of records up to date, at a cost for each
// change that does not depend on the number of records.
type Mirror struct {
	config   MirrorConfig
	store    *TenantStore
	revision atomic.Uint64
	// damagedKeys has the keys of the records that failed their checksums, which Apply sees as deleted.
	damagedKeys sync.Map
	// refreshLock guards the fields below it.
	refreshLock *semaphore.Weighted
	// versions holds the version last applied for each key. It is nil until the first refresh.
	versions map[string]uint64
	head     mirrorHead
	// refreshStart is when the last successful refresh began.
	refreshStart time.Time
}

// MirrorView is the revision that a change is based on. Mirror.Commit fails with *ConflictError if the mirrored records were modified since.
type MirrorView struct {
	revision Revision
	head     mirrorHead
}

// NewMirror returns a mirror that is empty until its first Refresh.
func (s *TenantStore) NewMirror(config MirrorConfig) *Mirror {
	return &Mirror{config: config, store: s, refreshLock: semaphore.NewWeighted(1)}
}

// Refresh applies every change that was committed before the call. Records are read after the head, so the copy may
// be ahead of the returned view but never behind it. Concurrent callers share one read, which bounds the load on the store.
func (m *Mirror) Refresh(ctx context.Context) (MirrorView, error) {
	requestedAt := time.Now()
	if err := m.refreshLock.Acquire(ctx, 1); err != nil {
		return MirrorView{}, err
	}
	defer m.refreshLock.Release(1)
	if start := time.Now(); !m.refreshStart.After(requestedAt) {
		if err := m.applyChanges(ctx); err != nil {
			return MirrorView{}, err
		}
		m.refreshStart = start
	}
	return MirrorView{Revision(m.revision.Load()), m.head}, nil
}

func (m *Mirror) applyChanges(ctx context.Context) error {
	current := Revision(m.revision.Load())
	stored, err := m.store.GetRecord(ctx, m.config.HeadKey)
	err = IgnoreDamage(err)
	if err != nil || (m.versions != nil && Revision(stored.Version) == current) {
		return err
	}
	// A head that lists no changes, such as a damaged one or one of format 1, causes a full read.
	var head mirrorHead
	_ = jsoncodec.Unmarshal(stored.Value, &head)
	firstIndex := slices.IndexFunc(head.Changes, func(change mirrorChange) bool { return change.Base == current })
	if firstIndex < 0 || m.versions == nil {
		err = m.readAll(ctx)
	} else {
		err = m.readChanged(ctx, head.Changes[firstIndex:])
	}
	if err == nil {
		m.head = head
		m.revision.Store(stored.Version)
	}
	return err
}

func (m *Mirror) readChanged(ctx context.Context, changes []mirrorChange) error {
	var keys []string
	for _, change := range changes {
		keys = append(keys, change.Keys...)
	}
	records, readErr := m.store.GetRecords(ctx, keys...)
	err := IgnoreDamage(readErr)
	for i := 0; i < len(records) && err == nil; i++ {
		records[i].Key = keys[i]
		err = m.applyRead(records[i], getRecordError(readErr, keys[i]))
	}
	return err
}

// applyRead applies a record that was read with readErr.
func (m *Mirror) applyRead(record Record, readErr error) error {
	switch {
	case IsDamaged(readErr):
		m.damagedKeys.Store(record.Key, true)
		return m.applyIfNewer(Record{Key: record.Key})
	case readErr != nil:
		return readErr
	default:
		m.damagedKeys.Delete(record.Key)
		return m.applyIfNewer(record)
	}
}

// GetDamage returns an error if the record with this key is absent from the node's copy because it is damaged.
func (m *Mirror) GetDamage(key string) error {
	if _, damaged := m.damagedKeys.Load(key); damaged {
		return newDamagedRecordsError(key)
	}
	return nil
}

func (m *Mirror) readAll(ctx context.Context) error {
	if m.versions == nil {
		m.versions = map[string]uint64{}
	}
	present := map[string]bool{}
	for _, prefix := range m.config.Prefixes {
		for record, err := range m.store.ScanRecords(ctx, prefix) {
			if err := m.applyRead(record, err); err != nil {
				return err
			}
			present[record.Key] = true
		}
	}
	for key := range m.versions {
		if !present[key] {
			if err := m.applyIfNewer(Record{Key: key}); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyIfNewer calls config.Apply, unless this version of record has been applied already.
func (m *Mirror) applyIfNewer(record Record) error {
	if m.versions[record.Key] == record.Version {
		return nil
	}
	if err := m.config.Apply(record); err != nil {
		return err
	}
	m.versions[record.Key] = record.Version
	if record.Version == 0 {
		delete(m.versions, record.Key)
	}
	return nil
}

// AddGuard makes batch fail with *ConflictError unless this node's copy is current. Call it before reading the copy.
func (m *Mirror) AddGuard(batch *Batch) { batch.ExpectVersion(m.config.HeadKey, m.revision.Load()) }

// Commit commits a batch that sets or deletes mirrored records, publishes the change to every node, and refreshes this one.
func (m *Mirror) Commit(ctx context.Context, base MirrorView, batch *Batch) error {
	changes := base.head.Changes[max(0, len(base.head.Changes)+1-maxHeadChanges):]
	change := mirrorChange{Base: base.revision, Keys: batch.listWrittenKeys(m.config.Prefixes)}
	if err := batch.SetJSONRecord(m.config.HeadKey, mirrorHead{append(slices.Clip(changes), change)}); err != nil {
		return err
	}
	batch.ExpectVersion(m.config.HeadKey, uint64(base.revision))

	batch.PublishTopic(m.config.HeadKey)
	if err := m.store.Commit(ctx, batch); err != nil {
		return err
	}
	_, _ = m.Refresh(ctx) // The change is committed. If this refresh fails, a later one applies it.
	return nil
}

// Follow refreshes the mirror whenever a change is published, until ctx ends. The caller must also poll, since wake-ups can be lost.
func (m *Mirror) Follow(ctx context.Context, logger *slog.Logger) {
	subscription := m.store.SubscribeToTopic(m.config.HeadKey)
	defer subscription.Close()
	for {
		if _, err := m.Refresh(ctx); err != nil {
			logger.Debug("refreshing mirrored records failed; the next poll retries", "head", m.config.HeadKey, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-subscription.C:
		}
	}
}

// listWrittenKeys returns the keys under prefixes that the batch sets or deletes.
func (b *Batch) listWrittenKeys(prefixes []string) []string {
	keys := slices.Clone(b.commit.Deletes)
	for _, record := range b.commit.Sets {
		keys = append(keys, record.Key)
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}

// Update refreshes the mirror, and commits the writes that edit adds to an empty batch. It starts again after a conflict.
func (m *Mirror) Update(ctx context.Context, edit func(*Batch) error) error {
	for {
		var batch Batch
		base, err := m.Refresh(ctx)
		if err == nil {
			err = edit(&batch)
		}
		if err == nil {
			err = m.Commit(ctx, base, &batch)
		}
		if !IsConflict(err) {
			return err
		}
	}
}
