package redisqueue

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/groupcommit"
	"github.com/sluice/sluice/queues"
)

// batchLimits keeps one script call short. A write counts as writeCost bytes in addition to its data.
var batchLimits = groupcommit.Limits{Count: 512, Size: 4 << 20}

const writeCost = 1 << 10

// The size of a commit's status in the reply of lua/commit.lua, and the statuses other than a failed guard.
const (
	statusSize     = 5
	statusApplied  = 0
	statusNoMemory = math.MaxUint32
)

type submission struct {
	tenant string
	// commit is a copy, since a canceled caller may append to the original while a flush is reading it.
	commit queues.Commit
	// stallCount is master.stallCount at the time of submission.
	stallCount int64
	// claim, unless nil, replaces commit.
	claim *joinedClaim
}

// errStalled fails the commits that were queued behind a batch that timed out, so they do not each wait for a timeout.
var errStalled = fmt.Errorf("%w: Redis is not responding", queues.ErrUnavailable)

// Commit implements queues.Store.
func (s *Store) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	if s.options.ReadOnly {
		return errReadOnly
	}
	cost, err := estimateCost(commit)
	if err != nil {
		return err
	}
	m, err := s.findMaster(ctx, tenantKey(tenant))
	if err != nil {
		return s.translateError(ctx, err)
	}
	result, err := m.commits.Submit(ctx, submission{tenant: tenant, commit: *commit, stallCount: m.stallCount.Load()}, cost)
	if errors.Is(err, queues.ErrClosed) && m.lifetimeCtx.Err() != nil {
		return s.translateError(ctx, errors.New("the tenant's master has been replaced"))
	} else if err != nil {
		return err
	}
	return result
}

// estimateCost returns the size of c for batchLimits, or an error if the script cannot apply c.
func estimateCost(c *queues.Commit) (int, error) {
	cost := writeCost * (len(c.Puts) + len(c.Moves) + len(c.Removes) + len(c.Sets) + len(c.Deletes) +
		len(c.Reschedules) + len(c.MetadataUpdates) + len(c.Expedites) + len(c.Trims)*queues.MaxTrimEntries/4)
	for _, items := range [...][]queues.Item{c.Puts, c.Moves} {
		for i := range items {
			if items[i].Priority > queues.MaxPriority {
				return 0, fmt.Errorf("priority %d is too high: the highest is %d", items[i].Priority, queues.MaxPriority)
			}
			cost += len(items[i].Body)
		}
	}
	for i := range c.Sets {
		cost += len(c.Sets[i].Value)
	}
	return cost, nil
}

// isDraining reports whether c is attempted when Redis is out of memory: it is marked Draining, or stores nothing new.
func isDraining(c *queues.Commit) bool {
	return c.Draining || len(c.Puts)+len(c.Moves)+len(c.Sets)+len(c.MetadataUpdates) == 0
}

// flushCommits sends one call for each tenant, concurrently, and waits for all. So a tenant has two batches of
// this Store in flight only while it changes master. If the later is applied first, the earlier fails as
// unavailable.
func (s *Store) flushCommits(m *master, submissions []submission, results []error) {
	byTenant := map[string][]int{}
	first, stalls := -1, m.stallCount.Load()
	for i := range submissions {
		if submissions[i].stallCount != stalls {
			results[i] = errStalled
			continue
		}
		if first < 0 {
			first = i
		}
		byTenant[submissions[i].tenant] = append(byTenant[submissions[i].tenant], i)
	}
	var others sync.WaitGroup
	m.busyTenant.Store(nil)
	for tenant, indexes := range byTenant {
		if len(indexes) >= groupcommit.MinBusyCount {
			m.busyTenant.Store(&tenant)
		}
		if indexes[0] > first {
			others.Go(func() { s.flushTenant(m, tenant, submissions, indexes, results) })
		}
	}
	if first >= 0 {
		s.flushTenant(m, submissions[first].tenant, submissions, byTenant[submissions[first].tenant], results)
	}
	others.Wait()
}

// flushTenant merges and applies the submissions at indexes. If a merged commit conflicts, its parts are retried separately.
func (s *Store) flushTenant(m *master, tenant string, submissions []submission, indexes []int, results []error) {
	indexes, claim := takeJoinedClaim(submissions, indexes)
	for commits := mergeCommits(submissions, indexes); len(commits) > 0; claim = nil {
		var retries []mergedCommit
		for i, result := range s.applyBatch(m, tenant, commits, claim) {
			if len(commits[i].indexes) > 1 && queues.AsConflict(result) != nil {
				retries = appendUnmerged(retries, submissions, commits[i].indexes)
				continue
			}
			for _, index := range commits[i].indexes {
				results[index] = result
			}
		}
		commits = retries
	}
}

// bodyBuffers holds *[]byte, for batchEncoder.bodies.
var bodyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// batchResult is the reply to a batch, with what is needed to interpret it.
type batchResult struct {
	reply   reply
	encoder *batchEncoder
	// durabilityError, if set, is why the commits that add data were not acknowledged.
	durabilityError error
}

// sendBatch executes one batch. If isFull is true, it stages no bodies, and Redis applies only the draining commits.
func (s *Store) sendBatch(tenant string, number int64, commits []mergedCommit, claim *joinedClaim, isFull bool) (batchResult, error) {
	r, encoder := request{function: drainFunction, tenant: tenant, claim: claim}, &batchEncoder{}
	if !isFull {
		encoder.stage = r.stage
	}
	buffer := bodyBuffers.Get().(*[]byte)
	defer bodyBuffers.Put(buffer)
	encoder.bodies = (*buffer)[:0]
	for _, merged := range commits {
		encoder.addCommit(merged.commit)
		if !isFull && !isDraining(merged.commit) {
			r.function = commitFunction
		}
	}
	*buffer = encoder.bodies
	r.args = make([]any, 0, 7+len(encoder.queues)+len(encoder.args))
	r.args = append(r.args, s.session, number, boolToByte(isFull), nil, s.encodeWakeupHeader(tenant), encoder.steps, len(encoder.queues))
	r.args = append(append(r.args, encoder.queues...), encoder.args...)
	r.drainOnlyArg, r.channelArg = &r.args[2], &r.args[3]
	result, err := s.execute(s.lifetimeCtx, &r)
	return batchResult{result, encoder, r.durabilityError}, err
}

// applyBatch sends one batch, with claim unless that is nil, and returns the result of each of commits.
func (s *Store) applyBatch(m *master, tenant string, commits []mergedCommit, claim *joinedClaim) []error {
	number, started := s.lastBatchNumber.Add(1), time.Now()
	sent, err := s.sendBatch(tenant, number, commits, claim, false)
	if errors.Is(err, queues.ErrFull) {
		// The rejected call may have been a retry of a batch that was applied, so send it again even if no commit is draining.
		earlier := sent.durabilityError
		sent, err = s.sendBatch(tenant, number, commits, nil, true)
		sent.durabilityError = cmp.Or(sent.durabilityError, earlier)
	}
	response := sent.reply
	if response != nil {
		s.forgetRemovedReceipt(s.lifetimeCtx, tenant, s.history.getReceipt(tenant), response[4:])
		s.history.recordBatch(tenant, receipt{s.session, number, response.getInt(3)}, response[4:], err == nil)
	}
	results := make([]error, len(commits))
	if err != nil {
		s.mayHaveMissedWakeups.Store(true)
		if time.Since(started) >= waitTimeout {
			m.stallCount.Add(1)
		}
		for i := range results {
			results[i] = err
		}
		return results
	}
	s.sweeps.schedule(tenant, response.getDelay(0))
	for i := range results {
		// This includes a retry of a batch that was applied before durability was lost, but whose waits got no reply.
		if sent.durabilityError != nil && !isDraining(commits[i].commit) {
			results[i] = s.translateError(s.lifetimeCtx, sent.durabilityError)
			continue
		}
		status := response.getBytes(1)[i*statusSize:]
		switch failedStep := binary.BigEndian.Uint32(status); failedStep {
		case statusApplied:
		case statusNoMemory:
			results[i] = errFull
		default:
			conflict := sent.encoder.guards[i][failedStep-1]
			conflict.Index += int(status[4])
			results[i] = &conflict
		}
	}
	if claim != nil {
		claim.copyBodies(commits, results)
	}
	s.broadcastWakeups(tenant, response.getString(2))
	return results
}
