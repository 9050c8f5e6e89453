package messaging

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

var errNotDeferred = model.ErrConflict.Errorf("the message was emitted, not requested, and has not deferred: reply once it has")

// Reply stores the reply to a request. If a synchronous caller is waiting, it blocks until that caller confirms the reply.
func (r *Requester) Reply(ctx context.Context, reply model.Reply) error {
	if err := reply.Check(r.Limits); err != nil {
		return err
	}
	id, err := storage.ParseID(reply.ID)
	if err != nil {
		return err
	}
	reply = reply.WithDefaults()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.Outcomes.ShutdownCtx, cancel)()
	outcome := newReplyOutcome(reply)
	request, err := r.storeReplyWithRetries(ctx, id, reply, outcome)
	if err == nil {
		// Release the stored data's memory, which the caller that confirms it may need.
		reply.Data = nil
		budget.GetReservation(ctx).Release()
		err = r.waitForConfirmation(ctx, request, reply.ConfirmationTimeout, outcome.ReplyDigest)
	}
	if errors.Is(err, context.Canceled) && r.Outcomes.ShutdownCtx.Err() != nil {
		return ErrShuttingDown
	}
	return err
}

func newReplyOutcome(reply model.Reply) *storage.Outcome {
	outcome := &storage.Outcome{Edges: abi.Edges{abi.EdgeSuccess}, HasOutput: true, Document: storage.Payload{Inline: reply.Data}, ContentType: reply.ContentType}
	if !reply.IsSuccess {
		outcome.Edges = abi.Edges{abi.EdgeFail}
		outcome.Error = cmp.Or(truncate.Text(reply.ErrorMessage, truncate.MaxErrorBytes), "the reply reported a failure without saying why")
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q", outcome.Error)
	digest.Write(reply.Data)
	outcome.ReplyDigest = string(digest.Sum(nil)[:16])
	return outcome
}

// storeReplyWithRetries retries storeReply after a conflict, for up to reply.ConfirmationTimeout
// while an emitted message has not deferred, and up to reply.Attempts times during an outage.
func (r *Requester) storeReplyWithRetries(ctx context.Context, id storage.ID, reply model.Reply, outcome *storage.Outcome) (*storage.Entry, error) {
	deferralCtx, cancel := context.WithTimeout(ctx, reply.ConfirmationTimeout)
	defer cancel()
	var deferralRetrier backoff.Retrier
	for attempt := 1; ; {
		request, err := r.storeReply(ctx, id, reply.Service, outcome)
		switch {
		case storage.IsConflict(err):
		case errors.Is(err, errNotDeferred) && deferralRetrier.WaitAfterFailure(deferralCtx, err):
		case !storage.IsOutage(err):
			return request, err
		case attempt == reply.Attempts:
			return nil, model.CodeOf(err).Errorf("the reply could not be sent in %d attempts: %w", attempt, err)
		case backoff.Sleep(ctx, reply.SleepBetweenAttempts):
			attempt++
		default:
			return nil, ctx.Err()
		}
	}
}

// storeReply writes outcome to the reply record of request id, and returns the request's entry. Repeating the same reply succeeds.
// A worker later makes the reply the request's outcome.
func (r *Requester) storeReply(ctx context.Context, id storage.ID, channel string, outcome *storage.Outcome) (*storage.Entry, error) {
	request, err := r.Outcomes.FindEntry(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case request.Channel != channel:
		return nil, model.ErrNotFound.Errorf("the request %s was not sent to %.140q: name the channel that it was sent to", id, channel)
	case request.IsFinished():
		return request, checkSameReply(&request.Outcome, outcome, id)
	case request.Kind == storage.QueueWork && !request.Envelope.IsRequest:
		return nil, errNotDeferred
	}
	var batch storage.Batch
	batch.ExpectOwnership(request)
	batch.SetResult(storage.ReplyKey(id), outcome, r.Store.Now())
	if request.Kind == storage.QueueDeferred {
		batch.ExpediteEntry(id)
	} else {
		batch.SignalSubscribers(id)
	}
	commitErr := r.Store.Commit(ctx, &batch)
	if !storage.IsConflict(commitErr) {
		return request, commitErr
	}
	stored, err := r.Store.GetResult(ctx, storage.ReplyKey(id))
	if stored == nil || err != nil {
		return nil, cmp.Or(err, commitErr)
	}
	return request, checkSameReply(stored, outcome, id)
}

// checkSameReply returns ErrConflict unless stored, the existing outcome of request id, came from the same reply as outcome.
func checkSameReply(stored, outcome *storage.Outcome, id storage.ID) error {
	switch {
	case stored.ReplyDigest == outcome.ReplyDigest:
		return nil
	case stored.ReplyDigest == "" && !stored.IsSuccess():
		return model.ErrConflict.Errorf("the request %s has ended, and takes no reply: %s", id, truncate.Text(stored.Error, 256))
	default:
		return model.ErrConflict.Errorf("the request %s has been answered already, and takes no other reply", id)
	}
}

// waitForConfirmation waits for up to timeout for a synchronous caller to confirm the reply with replyDigest.
// Without such a caller it cannot fail, and waits only so that a deferred request shows its outcome when Reply returns.
func (r *Requester) waitForConfirmation(ctx context.Context, request *storage.Entry, timeout time.Duration, replyDigest string) error {
	hasSyncCaller := request.Envelope.ListenDeadline.After(r.Store.Now())
	if !hasSyncCaller && request.Kind != storage.QueueDeferred {
		return nil
	}
	watcher := r.Outcomes.watchEntry(request.ID)
	defer watcher.Close()
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := watcher.waitUntil(waitCtx, func(entry *storage.Entry) (bool, error) {
		if !hasSyncCaller {
			return entry.Kind != storage.QueueDeferred, nil
		}
		confirmation, err := r.Store.GetRecord(waitCtx, confirmationKeyPrefix+entry.ID.String())
		return string(confirmation.Value) == replyDigest, err
	})
	switch {
	case !hasSyncCaller:
		return nil
	case waitCtx.Err() != nil && ctx.Err() == nil && err != nil:
		return model.ErrUnconfirmed.Errorf("the caller did not confirm the reply within %s, and may have gone: it is stored, and can be fetched as message %s", model.Duration(timeout), request.ID)
	default:
		return err
	}
}
