package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// messageIDLength is the length of the hexadecimal message ID at the start of an external lease token. The store's token follows it.
const messageIDLength = 2 * len(storage.ID{})

var errAlreadyFinished = model.ErrLeaseLost.Errorf("the job has been finished already under this lease")

// GetLeaseMessageID returns the message ID in an external lease token, which it does not validate.
func GetLeaseMessageID(token string) string { return token[:min(len(token), messageIDLength)] }

// Heartbeat renews the lease with this token. If the job has passed its timeout, it fails the message instead.
func (s *ExternalService) Heartbeat(ctx context.Context, token string) (model.Lease, error) {
	m, err := s.findLeasedMessage(ctx, token)
	if err != nil {
		return model.Lease{}, err
	}
	defer m.isolation.Close()
	lease, renewal := s.buildRenewal(m)
	if s.Store.Now().Before(lease.Deadline) {
		if err = s.Store.Commit(ctx, renewal); err == nil {
			err = s.setJobShare(m, lease.Duration)
		}
	} else {
		err = s.expireJob(ctx, m)
	}
	if storage.IsLeaseLost(err) {
		err = newLeaseLostError(m.entry)
	} else if m.isStateConflict(err) {
		err = storage.ErrStateConflict
	}
	return lease, err
}

// expireJob fails m, which has passed its timeout, and returns the error for its worker.
func (s *ExternalService) expireJob(ctx context.Context, m *claimedMessage) error {
	if err := s.failAbandoned(ctx, m); err != nil {
		return err
	}
	if err := s.commitMessage(ctx, m); err != nil {
		return err
	}
	return model.ErrLeaseLost.Errorf("the job has passed its timeout of %s, so stop working on it", m.channel.Settings.Timeout)
}

// Complete ends the job with this lease token as a success. It is idempotent.
func (s *ExternalService) Complete(ctx context.Context, token string, completion model.Completion) error {
	if err := completion.Check(s.Executor.Limits); err != nil {
		return err
	}
	edges, err := abi.SuccessEdges(completion.Returned[abi.EdgeRegister])
	if err != nil {
		return model.ErrInvalid.Errorf("%w", err)
	}
	result := executor.StepResult{
		Edges:       edges,
		Returned:    completion.Returned,
		IsWritten:   completion.Document != nil,
		Document:    processor.Document{Bytes: bytes.Clone(completion.Document)},
		ContentType: completion.ContentType,
	}
	return s.finishJob(ctx, token, result, 0)
}

// Fail ends the job with this lease token as a failure or a retry. It is idempotent.
func (s *ExternalService) Fail(ctx context.Context, token string, failure model.Failure) error {
	if err := failure.Check(); err != nil {
		return err
	}
	result := executor.NewFailedResult(errors.New(cmp.Or(failure.Error, "the worker failed without saying why")))
	if failure.Retry || failure.RetryAfter > 0 {
		result.Status, result.RetryAfter = abi.StatusRetry, failure.RetryAfter
	}
	if failure.Throttle {
		result.Status, result.Err = abi.StatusRetry, &executor.ThrottledError{Cause: result.Err, Delay: flow.ClampThrottleDelay(failure.RetryAfter)}
	}
	return s.finishJob(ctx, token, result, 0)
}

// finishJob commits result. conflictCount is the number of state conflicts that the job's handle_results has had.
func (s *ExternalService) finishJob(ctx context.Context, token string, result executor.StepResult, conflictCount int) error {
	m, err := s.findLeasedMessage(ctx, token)
	if errors.Is(err, errAlreadyFinished) {
		// A worker repeats its request if the response was lost.
		return nil
	}
	if err != nil {
		return err
	}
	m.entry.Progress.ConflictCount = conflictCount
	err = s.completeAttempt(ctx, m, result)
	if err == nil {
		err = s.commitMessage(ctx, m)
	}
	m.isolation.Close()
	switch {
	case err == nil:
		return s.endJobFlow(ctx, m, &result)
	case m.isStateConflict(err):
		return s.finishJob(ctx, token, result, conflictCount+1)
	case errors.Is(err, executor.ErrShutdown):
		return model.ErrClosed.Errorf("%w", err)
	case errors.As(err, new(*executor.InterruptError)) && ctx.Err() == nil:
		return model.ErrBusy.Errorf("handle_results was interrupted, so repeat this request: %w", err)
	case storage.IsLeaseLost(err):
		return newLeaseLostError(m.entry)
	default:
		return err
	}
}

// findLeasedMessage returns the message that token was issued for. Only a commit proves that the lease is still valid.
func (s *ExternalService) findLeasedMessage(ctx context.Context, token string) (*claimedMessage, error) {
	if len(token) <= messageIDLength {
		return nil, model.ErrNotFound.Errorf("%.64q is not a lease: use the one that came with the job", token)
	}
	entry, err := s.Outcomes.LookupEntry(ctx, token[:messageIDLength])
	if err != nil {
		return nil, err
	}
	entry.LeaseToken = storage.LeaseToken(token[messageIDLength:])
	switch {
	case entry.Outcome.LeaseToken == entry.LeaseToken:
		return nil, errAlreadyFinished
	case entry.Kind != storage.QueueWork || entry.Progress.ExternalClaimTime.IsZero():
		return nil, newLeaseLostError(entry)
	}
	channel, err := s.Catalog.Lookup(ctx, entry.Channel)
	if err != nil {
		return nil, err
	}
	return &claimedMessage{entry: entry, channel: channel}, nil
}

func newLeaseLostError(entry *storage.Entry) error {
	reason := cmp.Or(entry.Outcome.Error, "it has been retried or handed out again")
	return model.ErrLeaseLost.Errorf("the lease on message %s has ended, so stop working on it: %s", entry.ID, reason)
}

// buildRenewal returns m's lease, extended by the channel's lease setting but not past its deadline, and the batch that stores it.
func (s *ExternalService) buildRenewal(m *claimedMessage) (model.Lease, *storage.Batch) {
	lease := model.Lease{Token: m.entry.ID.String() + string(m.entry.LeaseToken), Deadline: m.getExternalDeadline()}
	remaining := max(lease.Deadline.Sub(s.Store.Now()), 0)
	lease.Duration = min(time.Duration(m.channel.Settings.Lease), remaining).Truncate(time.Millisecond)
	renewal := new(storage.Batch)
	renewal.ExpectOwnership(m.entry)
	// The margin covers rounding to milliseconds, here and in the store.
	renewal.RenewLease(m.entry, lease.Duration+2*time.Millisecond)
	return lease, renewal
}

// commitMessage commits m.batch, and rebuilds it once if a reply was stored first.
func (s *ExternalService) commitMessage(ctx context.Context, m *claimedMessage) error {
	err := s.Store.Commit(ctx, &m.batch)
	if s.handleEarlyReply(m, err) {
		err = s.Store.Commit(ctx, &m.batch)
	}
	return err
}

// getExternalDeadline returns when the channel's timeout ends for m's external worker.
func (m *claimedMessage) getExternalDeadline() time.Time {
	return m.entry.Progress.ExternalClaimTime.Add(time.Duration(m.channel.Settings.Timeout))
}

// isStateConflict reports whether err, from completing or committing m, means that handle_results must run again.
func (m *claimedMessage) isStateConflict(err error) bool {
	return errors.Is(err, storage.ErrStateConflict) || (err != nil && m.isolation.MustRestart())
}
