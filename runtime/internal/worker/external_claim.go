package worker

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// externalPollInterval bounds how long a long poll stays unaware of a lost wake-up or a resumed channel.
const externalPollInterval = time.Second

// ExternalService leases one tenant's messages to workers outside the process.
type ExternalService struct {
	*Completer
	// LeaseDuration applies from a claim until the channel's own lease setting replaces it.
	LeaseDuration time.Duration

	// pollLocks maps a channel name to a *semaphore.Weighted of capacity 1, which lets one long poll at a time query the store.
	pollLocks sync.Map
}

// Claim returns a job for the channel's next message, or nil if there is none within timeout.
func (s *ExternalService) Claim(ctx context.Context, channelName string, timeout time.Duration) (*model.Job, error) {
	subscription := s.Store.SubscribeToQueue(storage.QueueWork.Of(channelName))
	defer subscription.Close()
	job, nextPollDelay, err := s.tryClaim(ctx, channelName)
	if job != nil || err != nil || timeout <= 0 {
		return job, err
	}
	nextPollTime := time.Now().Add(nextPollDelay)
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(s.Outcomes.ShutdownCtx, cancel)()
	value, _ := s.pollLocks.LoadOrStore(channelName, semaphore.NewWeighted(1))
	if pollLock := value.(*semaphore.Weighted); pollLock.Acquire(waitCtx, 1) == nil {
		defer pollLock.Release(1)
		runClaimLoop(waitCtx, subscription.C, time.Until(nextPollTime), func() (time.Duration, bool) {
			job, nextPollDelay, err = s.tryClaim(ctx, channelName)
			return nextPollDelay, job != nil || err != nil
		})
	}
	switch {
	case job != nil || err != nil:
		return job, err
	case s.Outcomes.ShutdownCtx.Err() != nil:
		return nil, messaging.ErrShuttingDown
	default:
		return nil, ctx.Err()
	}
}

// tryClaim claims the channel's next runnable message without waiting. If there is none, it returns the delay before the next poll.
func (s *ExternalService) tryClaim(ctx context.Context, channelName string) (job *model.Job, nextPollDelay time.Duration, err error) {
	for ctx.Err() == nil {
		channel, err := s.Catalog.Lookup(ctx, channelName)
		switch {
		case err != nil:
			return nil, 0, err
		case !channel.IsExternal():
			return nil, 0, model.ErrConflict.Errorf(`the channel %q is not for external workers: set its processor to "external"`, channelName)
		case channel.Paused:
			return nil, externalPollInterval, nil
		}
		if end := s.Executor.Limiter.GetThrottleEnd(channelName); !end.IsZero() {
			return nil, min(end.Sub(s.Store.Now()), externalPollInterval), nil
		}
		// The entries of one claim share a lease, and each job needs its own, so MaxEntries is 1.
		requests := []storage.ClaimRequest{{QueueRef: storage.QueueWork.Of(channelName), MaxEntries: 1}}
		// A cancelled claim could leave its message leased to no worker until the lease expires.
		results, err := s.Store.ClaimEntries(context.WithoutCancel(ctx), requests, s.LeaseDuration, 0)
		if err != nil {
			return nil, 0, err
		}
		if len(results[0].Entries) == 0 {
			return nil, min(results[0].NextPollDelay, externalPollInterval), nil
		}
		job, err := s.startJob(ctx, &claimedMessage{entry: &results[0].Entries[0], channel: channel})
		if job != nil || (err != nil && !storage.IsLeaseLost(err)) {
			return job, 0, err
		}
	}
	return nil, 0, ctx.Err()
}

// startJob commits m's ExternalClaimTime and then returns its job. It returns nil for a message that must not run.
func (s *ExternalService) startJob(ctx context.Context, m *claimedMessage) (*model.Job, error) {
	entry, commitCtx := m.entry, context.WithoutCancel(ctx)
	defer m.isolation.Close()
	isRunnable, err := s.checkRunnable(ctx, m)
	if isRunnable {
		isRunnable, err = s.admitJob(ctx, m)
	}
	if !isRunnable && err == nil {
		err = s.commitMessage(commitCtx, m)
		if entry.Progress.Limit != nil && storage.IsConflict(err) {
			// The limit's task has started or ended since it was read.
			m.releaseNow()
			err = s.Store.Commit(commitCtx, &m.batch)
		}
		if !m.isStateConflict(err) {
			return nil, err
		}
	}
	if m.isStateConflict(err) {
		m.releaseAfterConflict()
		return nil, s.commitMessage(commitCtx, m)
	}
	var document []byte
	if err == nil {
		document, err = s.Store.LoadPayload(ctx, entry.Envelope.Document)
	}
	if storage.IsDamaged(err) {
		s.releaseJobShare(m)
		err = s.failUnreadable(ctx, m, err)
		if err == nil {
			return nil, s.commitMessage(commitCtx, m)
		}
	}
	if err == nil {
		entry.Progress.ExternalClaimTime = s.Store.Now()
		lease, renewal := s.buildRenewal(m)
		renewal.SaveProgress(entry)
		err = s.Store.Commit(commitCtx, renewal)
		if err == nil && ctx.Err() == nil {
			return s.buildJob(entry, document, lease), nil
		}
		entry.Progress.ExternalClaimTime = time.Time{}
	}
	s.releaseJobShare(m)
	m.releaseNow()
	m.batch.SaveProgress(entry)
	_ = s.Store.Commit(commitCtx, &m.batch) // If this fails, the lease expires instead.
	return nil, err
}

// buildJob returns entry as a worker receives it, with its system registers.
func (s *ExternalService) buildJob(entry *storage.Entry, document []byte, lease model.Lease) *model.Job {
	job := &model.Job{ID: entry.ID.String(), Channel: entry.Channel, Attempt: entry.Progress.Attempts + 1, Message: entry.Envelope.ToMessage(document), Lease: lease}
	job.Traceparent, job.Tracestate = executor.SplitTraceContext(entry.Envelope.TraceContext)
	job.Message.Registers = abi.Registers{
		abi.SysID:        job.ID,
		abi.SysChannel:   job.Channel,
		abi.SysAttempt:   strconv.Itoa(job.Attempt),
		abi.SysTenant:    s.Store.Tenant(),
		abi.SysCreated:   entry.Created.UTC().Format(time.RFC3339Nano),
		abi.SysNode:      s.Executor.NodeName,
		abi.SysPrincipal: entry.Envelope.Principal,
		abi.SysDeadline:  lease.Deadline.UTC().Format(time.RFC3339Nano),
	}
	maps.DeleteFunc(job.Message.Registers, func(_, value string) bool { return value == "" })
	if entry.Envelope.NotifyConfig != "" {
		job.Message.Registers[abi.SysKey] = entry.Envelope.NotifyKey
	}
	maps.Copy(job.Message.Registers, entry.Envelope.Registers)
	return job
}
