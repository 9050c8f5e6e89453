package storage

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// TenantStore reads and writes the entries and records of one tenant.
type TenantStore struct {
	*Client
	tenant string
	quota  quota
	// isActive is the flag behind MarkActive and ResetActivity.
	isActive     *atomic.Bool
	leaseWaiters leaseWaitQueues
}

// NewTenantStore returns the store of tenant.
func (c *Client) NewTenantStore(tenant string) *TenantStore {
	return &TenantStore{Client: c, tenant: tenant, isActive: c.wakeups.getActivityFlag(tenant)}
}

// Tenant returns the tenant's name.
func (s *TenantStore) Tenant() string { return s.tenant }

// Commit applies batch atomically. After an error, the same batch may be committed again.
func (s *TenantStore) Commit(ctx context.Context, batch *Batch) error {
	if batch.transaction != nil {
		return batch.transaction.commit(ctx, batch)
	}
	if len(batch.withdrawals)+len(batch.requestResults) > 0 {
		return s.commitWithOperations(ctx, batch)
	}
	if batch.enforcesQuota {
		batch.commit.MaxBytes = s.quota.maxBytes.Load()
		batch.enforcesQuota = false
	}
	batch.flushStateChanges()
	if batch.commit.MaxBytes > 0 && len(batch.chunks) > chunksPerRoundTrip {
		return s.commitOrUnstage(ctx, batch)
	}
	return s.stageAndCommit(ctx, batch)
}

// stageAndCommit stages the chunks of batch, commits it, and signals the subscribers of its entries on every node.
func (s *TenantStore) stageAndCommit(ctx context.Context, batch *Batch) error {
	if err := s.stageChunks(ctx, batch); err != nil {
		return err
	}
	commit := &batch.commit
	if batch.hasSignals() {
		// The topic goes in a copy, so that a retry of batch does not publish it twice.
		withTopic := batch.commit
		withTopic.WakeupTopics = append(slices.Clip(withTopic.WakeupTopics), s.wakeups.encodeSignalTopic(batch))
		commit = &withTopic
	}
	if err := s.sendCommit(ctx, commit); err != nil {
		return err
	}
	s.MarkActive()
	s.wakeups.signalLocalSubscribers(s.tenant, batch)
	return nil
}

// sendCommit passes commit to the driver, and translates its error.
func (s *TenantStore) sendCommit(ctx context.Context, commit *queues.Commit) error {
	err := s.driver.Commit(ctx, s.tenant, commit)
	if conflict := queues.AsConflict(err); conflict != nil {
		return s.translateConflict(commit, conflict)
	}
	return translateError(err)
}

// FindEntry returns the entry with this id from whichever queue holds it, or model.ErrNotFound.
func (s *TenantStore) FindEntry(ctx context.Context, id ID) (*Entry, error) {
	stored, err := s.driver.Find(ctx, s.tenant, id)
	if errors.Is(err, queues.ErrNotFound) {
		return nil, model.ErrNotFound.Errorf("there is no message %s: the id is wrong, or its outcome has expired or was purged", id)
	}
	if err != nil {
		return nil, translateError(err)
	}
	entry := new(Entry)
	entry.load(&stored)
	return entry, nil
}

// BrowseQueue returns up to limit entries of queue, starting at cursor. nextCursor is empty on the last page.
func (s *TenantStore) BrowseQueue(ctx context.Context, queue QueueRef, cursor string, limit int) (entries []Entry, nextCursor string, err error) {
	return s.browse(ctx, queues.BrowseRequest{Queue: queue.toQueue(), Cursor: cursor, Limit: limit})
}

// BrowseQueueByKey is BrowseQueue for only the entries that have the notification key.
func (s *TenantStore) BrowseQueueByKey(ctx context.Context, queue QueueRef, key, cursor string, limit int) (entries []Entry, nextCursor string, err error) {
	return s.browse(ctx, queues.BrowseRequest{Queue: queue.toQueue(), Key: encodeNotifyKey(key), Cursor: cursor, Limit: limit})
}

func (s *TenantStore) browse(ctx context.Context, request queues.BrowseRequest) (entries []Entry, nextCursor string, err error) {
	page, err := s.driver.Browse(ctx, s.tenant, request)
	return decodeEntries(page.Entries), page.Next, translateError(err)
}

// GetRecords returns one record for each key, all read at the same instant.
func (s *TenantStore) GetRecords(ctx context.Context, keys ...string) ([]Record, error) {
	records, err := s.driver.Get(ctx, s.tenant, keys...)
	return records, translateError(err)
}

// GetRecord returns one record. For a damaged record it returns the key and the version together with the error.
func (s *TenantStore) GetRecord(ctx context.Context, key string) (Record, error) {
	records, err := s.GetRecords(ctx, key)
	if IgnoreDamage(err) != nil {
		return Record{}, err
	}
	return records[0], err
}

// ScanRecords yields the records whose keys start with prefix, in key order.
// A damaged record is yielded with its error and no value, and the iteration can continue after it.
func (s *TenantStore) ScanRecords(ctx context.Context, prefix string) iter.Seq2[Record, error] {
	return s.scanRecords(ctx, prefix, scanPageSize)
}

const scanPageSize = 256

func (s *TenantStore) scanRecords(ctx context.Context, prefix string, pageSize int) iter.Seq2[Record, error] {
	return s.scanRecordsAfter(ctx, prefix, "", pageSize)
}

func (s *TenantStore) scanRecordsAfter(ctx context.Context, prefix, after string, pageSize int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		request := queues.ScanRequest{Prefix: prefix, After: after, Limit: pageSize}
		for {
			page, err := s.driver.Scan(ctx, s.tenant, request)
			if IgnoreDamage(err) != nil {
				yield(Record{}, translateError(err))
				return
			}
			for _, record := range page {
				if !yield(record, getRecordError(err, record.Key)) {
					return
				}
				request.After = record.Key
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// ClaimRequest requests up to MaxEntries due entries of one queue.
type ClaimRequest struct {
	QueueRef
	MaxEntries int
	// ExpiredOnly restricts the request to entries whose lease has expired.
	ExpiredOnly bool
}

// ClaimResult is the response to one ClaimRequest.
type ClaimResult struct {
	Entries []Entry
	// NextPollDelay is the time until the queue must be claimed from again, unless a wake-up arrives first.
	NextPollDelay time.Duration
}

// NeverPoll is the NextPollDelay of a queue that has no delayed or leased entry.
const NeverPoll = queues.NeverPoll

// ClaimEntries leases entries for leaseDuration, and returns one result for each request.
// If maxBytes is positive, it stops when the claimed entries reach that size.
func (s *TenantStore) ClaimEntries(ctx context.Context, requests []ClaimRequest, leaseDuration time.Duration, maxBytes int) ([]ClaimResult, error) {
	claim := queues.Claim{Requests: make([]queues.ClaimRequest, len(requests)), LeaseDuration: leaseDuration, MaxBytes: maxBytes}
	for i, request := range requests {
		claim.Requests[i] = queues.ClaimRequest{Queue: request.toQueue().Name, MaxEntries: request.MaxEntries, ExpiredOnly: request.ExpiredOnly}
	}
	response, err := s.driver.Claim(ctx, s.tenant, claim)
	if err != nil {
		return nil, translateError(err)
	}
	results := make([]ClaimResult, len(requests))
	for i, result := range response.Results {
		entries := decodeEntries(result.Entries)
		for j := range entries {
			entries[j].LeaseToken = response.Token
		}
		results[i] = ClaimResult{Entries: entries, NextPollDelay: result.NextPollDelay}
	}
	return results, nil
}
